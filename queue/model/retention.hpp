#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "queue/model/metrics.hpp"

namespace jobq {

struct Retention {
  /// How many checkpoints to keep: the best if `best` is set, else the newest. Unset keeps all.
  std::optional<int> keep;
  std::optional<Objective> best;

  bool operator==(const Retention&) const = default;
};

struct ScoredCheckpoint {
  /// Grows with time.
  std::int64_t id = 0;
  Metrics metrics;
};

/// The newest among equals. A checkpoint without a finite score is never the best.
std::optional<std::int64_t> best_checkpoint(std::span<const ScoredCheckpoint> checkpoints,
                                            const Objective& objective);

}  // namespace jobq
