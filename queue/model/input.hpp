#pragma once

#include <string>

#include "queue/model/ids.hpp"
#include "queue/model/state.hpp"

namespace jobq {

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
};

}  // namespace jobq
