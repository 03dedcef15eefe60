#pragma once

#include "queue/model/task_spec.hpp"

namespace jobq {

/// A task that loses its machine this often in a row may be what kills them.
inline constexpr int most_losses = 5;

inline constexpr Millis longest_backoff = std::chrono::minutes(10);

/// A task's bad attempts so far.
struct Setbacks {
  /// The program's, which use up retries.
  int failures = 0;
  /// The machines', in a row.
  int losses = 0;
};

/// What becomes of a task when an attempt ends.
struct NextState {
  /// An ended state, or `waiting` for another attempt.
  TaskState state = TaskState::waiting;
  Setbacks setbacks;
  Millis delay{0};
};

NextState next_state_after(const RunId& run, Outcome outcome, Setbacks before,
                           const RunPolicy& policy);

}  // namespace jobq
