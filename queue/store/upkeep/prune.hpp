#pragma once

#include <optional>

#include "queue/store/tasks/control.hpp"

namespace jobq::store {

struct PruneOptions {
  /// Only tasks that ended at least this long ago.
  std::optional<Millis> older_than;
  /// Reports what would go, and changes nothing.
  bool dry_run = false;
};

/// Removes ended tasks with their history and files, sparing those that an unfinished task needs.
/// A task's children go with it. Works in many short transactions, and on a full disk.
Changes prune_tasks(Store& store, const Selection& selection, const PruneOptions& options);

}  // namespace jobq::store
