#include "queue/model/retention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace jobq {
namespace {

double score(const ScoredCheckpoint& checkpoint, const Objective& objective) {
  const auto found = checkpoint.metrics.find(objective.metric);
  return found == checkpoint.metrics.end() ? std::numeric_limits<double>::quiet_NaN()
                                           : found->second;
}

auto best_first(const Objective& objective) {
  return [&objective](const ScoredCheckpoint& left, const ScoredCheckpoint& right) {
    const double ours = score(left, objective);
    const double theirs = score(right, objective);
    return objective.prefers(ours, theirs) ||
           (!objective.prefers(theirs, ours) && left.id > right.id);
  };
}

}  // namespace

std::optional<std::int64_t> best_checkpoint(std::span<const ScoredCheckpoint> checkpoints,
                                            const Objective& objective) {
  const auto best = std::ranges::min_element(checkpoints, best_first(objective));
  if (best == checkpoints.end() || !std::isfinite(score(*best, objective))) {
    return std::nullopt;
  }
  return best->id;
}

}  // namespace jobq
