#include "jobs/sweep/density.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace jobq::sweep {

Density::Density(const Space& space, std::span<const Point> points, std::vector<double> weights,
                 std::vector<double> widths)
    : space_(space),
      centres_(space.size()),
      weights_(std::move(weights)),
      widths_(std::move(widths)) {
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    centres_[axis].reserve(points.size());
    for (const Point& point : points) {
      centres_[axis].push_back(space[axis].fraction_of(point[axis]));
    }
  }
}

Point Density::draw(Random& random) const {
  double left = random.uniform() * std::accumulate(weights_.begin(), weights_.end(), 1.0);
  std::size_t kernel = 0;
  for (; kernel < weights_.size() && left >= weights_[kernel]; ++kernel) {
    left -= weights_[kernel];
  }
  const bool is_uniform = kernel == weights_.size();
  Point point(space_.size());
  for (std::size_t axis = 0; axis < space_.size(); ++axis) {
    point[axis] = space_[axis].at(is_uniform ? random.uniform() : draw_near(kernel, axis, random));
  }
  return point;
}

double Density::draw_near(std::size_t kernel, std::size_t axis, Random& random) const {
  const double centre = centres_[axis][kernel];
  if (space_[axis].kind == Dimension::Kind::choice) {
    return random.uniform() < widths_[axis] ? random.uniform() : centre;
  }
  // Reflected at both ends, since clipping would pile draws up on the bounds.
  return std::abs(std::remainder(centre + widths_[axis] * random.normal(), 2.0));
}

double Density::at(const Point& point) const {
  std::vector<double> logs(weights_.size());
  double shared_log = 0;
  for (std::size_t axis = 0; axis < space_.size(); ++axis) {
    const double fraction = space_[axis].fraction_of(point[axis]);
    const double width = widths_[axis];
    const std::vector<double>& centres = centres_[axis];
    if (space_[axis].kind == Dimension::Kind::choice) {
      const double bonus = std::log1p((1 - width) * space_[axis].size() / width);
      shared_log += std::log(width);
      for (std::size_t kernel = 0; kernel < logs.size(); ++kernel) {
        logs[kernel] += centres[kernel] == fraction ? bonus : 0;
      }
    } else {
      const double steepness = 0.5 / (width * width);
      shared_log += std::log(steepness / std::numbers::pi) / 2;
      for (std::size_t kernel = 0; kernel < logs.size(); ++kernel) {
        logs[kernel] -= steepness * (centres[kernel] - fraction) * (centres[kernel] - fraction);
      }
    }
  }
  constexpr double negligible_log = -20;
  double sum = 1;
  for (std::size_t kernel = 0; kernel < logs.size(); ++kernel) {
    if (const double log = shared_log + logs[kernel]; log > negligible_log) {
      sum += weights_[kernel] * std::exp(log);
    }
  }
  return sum;
}

}  // namespace jobq::sweep
