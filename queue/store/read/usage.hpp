#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/store.hpp"

// What runs use: processors, memory, GPUs and ports.

namespace jobq::store {

/// In the units of sample_names.hpp. Unset where there is no sample.
struct Usage {
  std::optional<double> cpu;
  std::optional<double> memory;
  std::optional<double> gpu_util;
  std::optional<double> gpu_memory;
};

/// By its newest sample.
Usage latest_usage(Store& store, const RunId& run);

/// The means over time of `cpu` and `gpu_util`, and the peaks of the two kinds of memory.
Usage overall_usage(Store& store, const RunId& run);

/// Sums over the ranks that have samples, but the mean of their `gpu_util`.
Usage total_usage(const std::vector<Usage>& ranks);

/// The newest `gpu_util` and `gpu_memory` of each device that a run holds on this worker.
std::map<std::string, Usage> gpu_usage(Store& store, WorkerId worker);

/// Of rows of the `attempts` view.
struct Extent {
  std::int64_t workers = 0;
  std::int64_t gpus = 0;
};
Extent extent_of(const std::vector<ViewRow>& runs);

/// Rows of the `ports` view: a task's own by rank and name, then those of the tasks under it.
std::vector<ViewRow> read_ports(Store& store, TaskId task);

}  // namespace jobq::store
