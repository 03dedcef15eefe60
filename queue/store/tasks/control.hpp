#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/selection.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/store/store.hpp"

// What users do to tasks and workers. A selection that names an unknown id throws UsageError and
// changes nothing.

namespace jobq::store {

struct Untouched {
  TaskId id = 0;
  TaskState state = TaskState::held;
  /// Completes "cannot retry task 42: …", with the next step if there is one.
  std::string reason;
};

struct Changes {
  /// In order. Beyond the selection, it has cancelled children and revived dependants.
  std::vector<TaskId> changed;
  std::vector<Untouched> untouched;
};

/// Cancels unfinished tasks and their children. A running task stays `running` until its processes
/// are gone, and then ends as `cancelled` whatever its exit status.
Changes cancel_tasks(Store& store, const Selection& selection);

/// The same, but they end as `skipped` and unneeded, which is no failure.
Changes stop_tasks(Store& store, const Selection& selection);

/// Has running tasks checkpoint and go back in line, with no retry used.
Changes requeue_tasks(Store& store, const Selection& selection);

struct RetryOptions {
  /// Discards the tasks' checkpoints and metrics, so that they start from nothing.
  bool fresh = false;
  /// Whether tasks that succeeded run again too.
  bool succeeded = false;
};

/// Puts ended tasks back in the queue with all their retries, and revives the dependants that were
/// skipped because of them.
Changes retry_tasks(Store& store, const Selection& selection, const RetryOptions& options);

/// Keeps tasks from starting until they are released. A running one is requeued first; if it would
/// lose its progress, only when the selection names it by id or by its state.
Changes hold_tasks(Store& store, const Selection& selection);
Changes release_tasks(Store& store, const Selection& selection);

/// What `edit` can change. It applies from the next attempt on.
struct TaskSettings {
  Program program;
  std::string name;
  Labels tags;
  std::string cwd;
  /// Follows the parameters.
  DataSets data;
  Environment env;
  /// Only to be read.
  std::optional<TaskId> from_checkpoint;
  int priority = 0;
  /// Starts unset. If set, the task waits this long from now, in place of any delay or backoff.
  std::optional<Millis> delay;
  /// Starts unset. If set, it becomes the limit of the task's group; 0 lifts it.
  std::optional<int> limit;
  Needs needs;
  RunPolicy policy;
  Retention retention;

  bool operator==(const TaskSettings&) const = default;
};

using Edit = std::function<void(TaskId, TaskSettings&)>;

/// Lets `edit` change each selected task that has not succeeded; if it throws, nothing changes.
/// A running task keeps its current attempt as it is. `edit_child` gets those children of a
/// selected light task that may yet run.
Changes edit_tasks(Store& store, const Selection& selection, const Edit& edit,
                   const Edit& edit_child = {});

/// Has workers finish their tasks, take no more and exit, or takes that back. Returns those of
/// `workers` that changed.
std::vector<WorkerId> set_draining(Store& store, const std::vector<WorkerId>& workers,
                                   bool draining);

}  // namespace jobq::store
