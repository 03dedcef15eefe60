#pragma once

#include <string>
#include <vector>

#include "queue/intake/task_options.hpp"

namespace jobq::intake {

/// How a copy of a task differs from it.
struct CopyChanges {
  std::vector<OptionValue> values;
  /// As for `jq edit`, and also `group`, `deadline`, `after` and `from-checkpoint`.
  std::vector<std::string> unset;
  /// Empty to keep the program.
  std::vector<std::string> command;
};

struct TaskCopy {
  TaskRequest request;
  /// False if the changes name other dependencies, or none.
  bool keeps_dependencies = true;
  /// What was allowed but looks like a slip.
  std::vector<std::string> doubts;
};

/// Lays the changes over a task that is in the queue. `origin` says where its jobs are found.
/// Throws UsageError.
TaskCopy copy_task(const TaskSpec& original, const CopyChanges& changes, const Origin& origin);

/// Whether it is known to use its dependencies, and not only to wait for them.
bool reads_inputs(const TaskRequest& request);

}  // namespace jobq::intake
