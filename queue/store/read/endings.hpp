#pragma once

#include <span>
#include <string>
#include <vector>

#include "queue/store/read/watch.hpp"

// What a program that waits for tasks needs to know of each.

namespace jobq::store {

/// Has `id`, `state`, `command`, `attempts`, `ranks`, `result`, `error` and `output` as the view
/// `tasks` does, and `rented` and `failed_rank`. Throws UsageError if there is no such task.
ViewRow read_ending(Store& store, TaskId task);

/// Those of the watched tasks that have ended, which are then no longer watched. The row of one
/// that has been pruned holds only its `id`.
std::vector<ViewRow> take_endings(Store& store, Watch& watch);

/// Throws UsageError if there is none.
TaskId task_with_key(Store& store, const std::string& key);

/// Whether any of them is in the default pool, and has not ended.
bool awaits_default_pool(Store& store, std::span<const TaskId> tasks);

}  // namespace jobq::store
