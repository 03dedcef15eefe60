#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/store.hpp"

// How tasks hang together.

namespace jobq::store {

struct Edge {
  TaskId task = 0;
  TaskId depends_on = 0;
  DependencyKind kind = DependencyKind::after;
};

/// Those with both ends in `tasks`. It takes time by the square of their number.
std::vector<Edge> dependencies_among(Store& store, const std::vector<TaskId>& tasks);

std::int64_t count_dependencies(Store& store, TaskId task);
std::int64_t count_dependants(Store& store, TaskId task);

/// The first `limit` that are among their parent's inputs, in order of id. They have `id`, `state`,
/// `result` and `finished_at` as the view `tasks` does.
std::vector<ViewRow> read_children(Store& store, TaskId parent, int limit);

/// The children that one attempt spawned.
struct SpawnedTasks {
  struct Child {
    TaskId id = 0;
    TaskState state = TaskState::held;
  };

  int attempt = 0;
  /// In order of id.
  std::vector<Child> children;
  Instant spawned_at;
  /// Of the last to end; unset while any is unfinished.
  std::optional<Instant> finished_at;
};

/// `children` are of one parent, and newest first. So are the spawns.
std::vector<SpawnedTasks> read_spawns(Store& store, const std::vector<TaskId>& children);

}  // namespace jobq::store
