#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "jobs/sweep/random.hpp"
#include "jobs/sweep/settings.hpp"
#include "jobs/sweep/trials.hpp"

namespace jobq::sweep {

/// Chooses the points of new trials. No point is repeated while the space has an untried one.
class Sampler {
 public:
  /// `trials` have been judged. `settings` must outlive the Sampler.
  Sampler(const Settings& settings, std::span<const Trial> trials);

  /// The point of the sweep's child `number`, which from then on counts as an unfinished trial.
  /// Nullopt when a grid has run out.
  std::optional<Point> next(std::size_t number);

 private:
  [[nodiscard]] Point draw(Random& random) const;
  /// The first in the order of the grid from `point` on, going round at the end.
  [[nodiscard]] std::optional<Point> untried_from(Point point) const;

  const Settings& settings_;
  /// From best to worst. After the first `scored_` come the trials that count as bad.
  std::vector<Point> ranked_;
  std::size_t scored_ = 0;
  std::set<Point> tried_;
};

}  // namespace jobq::sweep
