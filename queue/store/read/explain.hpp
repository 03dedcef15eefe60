#pragma once

#include <optional>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

struct Reason {
  /// For scripts; docs/reference/commands.md lists them.
  std::string kind;
  /// For people, with the next step if there is one.
  std::string detail;
  /// It will not go away unless someone acts.
  bool lasting = false;
};

struct Explanation {
  TaskState state = TaskState::held;
  std::vector<Reason> reasons;

  /// The first lasting reason.
  [[nodiscard]] std::optional<Reason> obstacle() const;
};

/// What a task waits for, where it runs, or how it ended. Throws UsageError if there is none.
Explanation explain_task(Store& store, TaskId task);

}  // namespace jobq::store
