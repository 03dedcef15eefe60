#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "queue/model/state.hpp"

// When one rank goes down, the others fail within moments for want of it, and their reports come
// in any order. So the cause is worked out only when all have ended.

namespace jobq {

struct RankEnd {
  int rank = 0;
  Outcome outcome = Outcome::succeeded;
  std::string error;
  /// Unset if it ended well, or only because it was stopped with the others.
  std::optional<Instant> failed_at;
};

struct Blame {
  /// Unset if no rank went wrong by itself.
  std::optional<int> rank;
  /// Of the attempt.
  Outcome outcome = Outcome::stopped;
  std::string error;
};

constexpr bool is_clean(Outcome outcome) {
  return outcome == Outcome::succeeded || outcome == Outcome::spawned;
}

/// Whether an error reads like that of a rank that has lost, or waited in vain for, another.
bool is_secondary_failure(std::string_view error);

/// A machine's failure comes before a program's, and a secondary one last; among equals, the
/// earliest. Nullopt if all ended cleanly. `ends` is in the order in which they were reported.
std::optional<Blame> find_blame(std::span<const RankEnd> ends);

}  // namespace jobq
