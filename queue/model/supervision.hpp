#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"

// How a parent follows and steers its children while they run.

namespace jobq {

/// The parent runs again when any child ends, or reaches one of the steps with this metric.
struct Wake {
  std::string metric;
  /// Rising, from 0.
  std::vector<std::int64_t> steps;
};

inline constexpr std::size_t most_wake_steps = 64;

struct ChildStop {
  TaskId child = 0;
  std::string reason;
};

/// What an attempt asks for. It is done only if the attempt exits with 0.
struct Supervision {
  std::optional<Wake> wake;
  std::vector<ChildStop> stops;
  /// Ended children whose checkpoints are to go.
  std::vector<TaskId> discards;
  /// The child whose checkpoint and output count as the parent's.
  std::optional<TaskId> stand_in;
};

/// A child's first value of the watched metric at or after one of the steps.
struct Milestone {
  double value = 0;
  /// Grows in the order in which the queue heard of them.
  std::int64_t order = 0;
};

}  // namespace jobq
