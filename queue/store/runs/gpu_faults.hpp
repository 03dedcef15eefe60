#pragma once

#include <string_view>

#include "queue/store/writer.hpp"

namespace jobq::store {

/// Keeps the job of an open run off that run's first GPU, for as long as its worker lives.
void record_gpu_fault(Writer& writer, WorkerId worker_id, const RunId& run, std::string_view error);

}  // namespace jobq::store
