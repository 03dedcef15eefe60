#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/store.hpp"

// What belongs to a task, oldest first. A task that does not exist has nothing.

namespace jobq::store {

/// One row for each rank of each attempt.
std::vector<ViewRow> read_attempts(Store& store, TaskId task);
std::vector<ViewRow> read_ranks(Store& store, TaskId task, int attempt);

/// Of the last attempt that ended with one, unless `retry --fresh` has disowned it; else null.
JsonValue latest_result(Store& store, TaskId task);

/// Rank 0 of its latest attempt, which is 0 if it has not started.
RunId latest_run(const ViewRow& task);
/// By default of the latest attempt. Throws UsageError if there is no such attempt or rank.
RunId choose_run(Store& store, const ViewRow& task, std::optional<int> attempt, int rank);

std::vector<ViewRow> read_checkpoints(Store& store, TaskId task);
/// The newest first.
std::vector<ViewRow> recent_checkpoints(Store& store, TaskId task, int limit);
std::vector<TaskId> read_dependencies(Store& store, TaskId task, DependencyKind kind);

/// Whether this run has an outcome, or its task has been pruned.
bool has_run_ended(Store& store, const RunId& run);

struct EventFilter {
  std::optional<TaskId> task;
  std::optional<WorkerId> worker;
  /// Empty for any.
  std::string kind;
};

/// Up to `limit` events with an id above `after`.
std::vector<ViewRow> read_events(Store& store, const EventFilter& filter, std::int64_t after,
                                 int limit);

/// The `after` that leaves the newest `count` events; 0 if there are no more than that.
std::int64_t before_newest_events(Store& store, const EventFilter& filter, int count);

/// How many there have ever been, whatever has been pruned since.
struct EverMade {
  std::int64_t tasks = 0;
  std::int64_t checkpoints = 0;
  std::int64_t workers = 0;
  std::int64_t machines = 0;
};
EverMade count_ever_made(Store& store);

}  // namespace jobq::store
