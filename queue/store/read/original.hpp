#pragma once

#include <vector>

#include "queue/model/task_spec.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

/// What `jq enqueue --like` starts from.
struct Original {
  /// Without what was meant only for that one task: its key, hold, delay and limit, and its ties to
  /// a parent.
  TaskSpec spec;
  Origin origin;
  bool is_child = false;
  /// Those that no longer exist. They are not in `spec`.
  std::vector<TaskId> pruned_dependencies;
};

/// Throws UsageError if there is no such task.
Original read_original(Store& store, TaskId task);

}  // namespace jobq::store
