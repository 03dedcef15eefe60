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

auto best_first(const std::optional<Objective>& objective) {
  return [objective](const ScoredCheckpoint& left, const ScoredCheckpoint& right) {
    if (objective) {
      const double ours = score(left, *objective);
      const double theirs = score(right, *objective);
      if (objective->prefers(ours, theirs) || objective->prefers(theirs, ours)) {
        return objective->prefers(ours, theirs);
      }
    }
    return left.id > right.id;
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

std::vector<std::int64_t> surplus_checkpoints(std::vector<ScoredCheckpoint> checkpoints,
                                              const Retention& retention) {
  if (!retention.keep || checkpoints.empty()) {
    return {};
  }
  const std::int64_t latest = std::ranges::max(checkpoints, {}, &ScoredCheckpoint::id).id;
  if (const std::optional<Objective>& best = retention.best) {
    std::erase_if(checkpoints,
                  [&](const ScoredCheckpoint& one) { return !one.metrics.contains(best->metric); });
  }
  std::ranges::sort(checkpoints, best_first(retention.best));

  std::vector<std::int64_t> surplus;
  for (auto place = static_cast<std::size_t>(*retention.keep); place < checkpoints.size();
       ++place) {
    if (checkpoints[place].id != latest) {
      surplus.push_back(checkpoints[place].id);
    }
  }
  return surplus;
}

}  // namespace jobq
