#include "queue/model/next_state.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace jobq {
namespace {

/// Doubles with each failure, up to a cap, plus up to a quarter so that tasks that failed together
/// do not come back together.
Millis backoff(const RunId& run, int failures, Millis first) {
  const auto cap = static_cast<double>(std::max(first, longest_backoff).count());
  const double doubled =
      std::min(std::ldexp(static_cast<double>(first.count()), failures - 1), cap);
  // Multiples of the golden ratio spread evenly, and need no generator to be passed around.
  const double jitter =
      std::fmod(static_cast<double>(run.task + run.attempt) * std::numbers::phi, 1.0);
  return Millis(std::llround(doubled * (1 + jitter / 4)));
}

}  // namespace

NextState next_state_after(const RunId& run, Outcome outcome, Setbacks before,
                           const RunPolicy& policy) {
  switch (outcome) {
    case Outcome::succeeded:
      return {.state = TaskState::succeeded, .setbacks = before};
    case Outcome::cancelled:
      return {.state = TaskState::cancelled, .setbacks = before};
    case Outcome::stopped:
      return {.setbacks = before};
    case Outcome::spawned:
      return {.setbacks = {.failures = before.failures}};
    case Outcome::lost:
      ++before.losses;
      return {.state = before.losses < most_losses ? TaskState::waiting : TaskState::failed,
              .setbacks = before};
    case Outcome::failed:
    case Outcome::timeout:
    case Outcome::oom:
      break;
  }
  const Setbacks after{.failures = before.failures + 1};
  if (after.failures > policy.retries) {
    return {.state = TaskState::failed, .setbacks = after};
  }
  return {.setbacks = after, .delay = backoff(run, after.failures, policy.backoff)};
}

}  // namespace jobq
