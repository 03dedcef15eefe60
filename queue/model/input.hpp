#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "queue/model/ids.hpp"
#include "queue/model/state.hpp"
#include "queue/model/supervision.hpp"

namespace jobq {

/// What a parent that has asked to be woken learns of a child, in place of its files.
struct ChildProgress {
  /// For as many of the steps as it has reached.
  std::vector<Milestone> milestones;
  std::optional<double> last_value;
  std::optional<Instant> started_at;
  std::optional<Instant> finished_at;
  bool is_stopping = false;
  bool has_checkpoint = false;
};

/// A dependency or a child, as the task that follows it sees it. Empty text is unset.
struct Input {
  TaskId id = 0;
  std::string name;
  std::string job;
  TaskState state = TaskState::succeeded;
  /// The name of a DependencyKind, or "child".
  std::string kind;
  /// JSON objects.
  std::string params;
  std::string result;
  /// Relative to storage in a message, absolute once the worker has resolved them.
  std::string output;
  std::string checkpoint;
  /// The first line of its error.
  std::string error;
  /// It has run on a rented machine, so a stranger may have written its files.
  bool was_rented = false;
  std::optional<ChildProgress> progress;
};

}  // namespace jobq
