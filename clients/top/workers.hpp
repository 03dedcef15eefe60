#pragma once

#include <cstddef>
#include <vector>

#include "clients/top/page.hpp"
#include "queue/store/read/workers.hpp"

// The workers and their GPUs.

namespace jobq::top {

/// "2 workers, 6/16 CPUs, 3/4 GPUs".
Line summarise_workers(const std::vector<store::WorkerView>& workers);

std::size_t count_gpus(const std::vector<store::WorkerView>& workers);

std::vector<Column> gpu_columns();

/// A row for each of `count` GPUs, from number `first` on.
std::vector<Line> gpu_rows(store::Store& store, const std::vector<store::WorkerView>& workers,
                           int first, int count);

}  // namespace jobq::top
