#include "jobs/sweep/tpe.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "jobs/sweep/density.hpp"

namespace jobq::sweep {
namespace {

// These were tuned on random functions of 2 to 9 dimensions: smooth, rugged, noisy and with
// choices. Keep the benchmark's functions out of any tuning.
constexpr std::size_t candidates_drawn = 24;
constexpr std::size_t trials_per_good_one = 8;
constexpr std::size_t most_good = 25;
constexpr double weight_exponent = 4;
constexpr double width_after_ten = 0.19;
constexpr double narrowest = 0.002;
constexpr double share_of_spread = 0.8;
constexpr double first_redraws = 3.6;
/// Narrower kernels for the rest keep a search from ground that it has covered, but not from the
/// gaps between.
constexpr double bad_narrowing = 0.6;

/// They fall steeply from the best trial on, and their mean is 1.
std::vector<double> weights_by_rank(std::size_t count) {
  const auto total = static_cast<double>(count);
  std::vector<double> weights(count);
  for (std::size_t rank = 0; rank < count; ++rank) {
    weights[rank] = std::pow(1 - static_cast<double>(rank) / total, weight_exponent);
  }
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / total;
  std::ranges::transform(weights, weights.begin(), [&](double weight) { return weight / mean; });
  return weights;
}

/// The weighted standard deviation along one axis, as a fraction of it.
double spread_of(std::span<const Point> points, std::span<const double> weights, const Space& space,
                 std::size_t axis) {
  double mean = 0;
  double mean_square = 0;
  for (std::size_t rank = 0; rank < points.size(); ++rank) {
    const double fraction = space[axis].fraction_of(points[rank][axis]);
    const double share = weights[rank] / static_cast<double>(points.size());
    mean += share * fraction;
    mean_square += share * fraction * fraction;
  }
  return std::sqrt(std::max(mean_square - mean * mean, 0.0));
}

}  // namespace

std::vector<Point> tpe_candidates(const Space& space, std::span<const Point> ranked,
                                  std::size_t scored, Random& random) {
  const std::size_t good_count =
      std::min({1 + (ranked.size() - 1) / trials_per_good_one, most_good, scored});
  const std::span<const Point> best = ranked.first(good_count);
  const std::span<const Point> rest = ranked.subspan(good_count);
  const std::vector<double> weights = weights_by_rank(good_count);

  // Kernels narrow as trials fill the space, which is sooner in few dimensions, but stay wide where
  // the good trials disagree.
  const auto count = static_cast<double>(ranked.size());
  const double pace = std::clamp(3 / static_cast<double>(space.size()), 0.4, 1.5);
  const double least_width = std::max(width_after_ten * std::pow(count / 10, -pace), narrowest);
  std::vector<double> good_widths(space.size(), std::min(first_redraws / std::sqrt(count), 1.0));
  std::vector<double> bad_widths = good_widths;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (space[axis].kind != Dimension::Kind::choice) {
      const double half_step = space[axis].is_discrete() ? 0.5 / space[axis].size() : 0;
      good_widths[axis] = std::hypot(std::max(least_width, half_step),
                                     share_of_spread * spread_of(best, weights, space, axis));
      bad_widths[axis] = bad_narrowing * good_widths[axis];
    }
  }
  const Density good(space, best, weights, good_widths);
  const Density bad(space, rest, std::vector(rest.size(), 1.0), bad_widths);

  std::vector<std::pair<double, Point>> drawn(candidates_drawn);
  for (auto& [odds_against, point] : drawn) {
    point = good.draw(random);
    odds_against = bad.at(point) / good.at(point);
  }
  std::ranges::sort(drawn);
  std::vector<Point> candidates(drawn.size());
  std::ranges::transform(drawn, candidates.begin(), &std::pair<double, Point>::second);
  return candidates;
}

}  // namespace jobq::sweep
