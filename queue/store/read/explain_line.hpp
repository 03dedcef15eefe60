#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/store/read/explain.hpp"
#include "queue/store/records.hpp"

// The part of explain.hpp that is about workers.

namespace jobq::store {

struct Candidate {
  Place place;
  Needs needs;
  std::int64_t gate = 0;
};

/// Why a task that waits for nothing else has not started.
std::vector<Reason> explain_line(Store& store, const Candidate& task);

/// Nullopt if a running worker could take such a task.
std::optional<Reason> explain_unfit(Store& store, const Needs& needs);

/// "worker 3 (gpu-1)".
std::string describe(const WorkerRecord& worker);

}  // namespace jobq::store
