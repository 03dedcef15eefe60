#include "jobs/sweep/tpe.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace jobq::sweep {
namespace {

constexpr std::size_t candidates_drawn = 24;
constexpr std::size_t most_good = 25;

/// A mixture of the uniform density and of one kernel around each of some points.
class Density {
 public:
  /// `width` is the kernels' share of each dimension.
  Density(const Space& space, std::span<const Point> points, std::vector<double> weights,
          double width)
      : space_(space), weights_(std::move(weights)), width_(width) {
    for (const Point& point : points) {
      centres_.push_back(fractions_of(point));
    }
  }

  Point draw(Random& random) const {
    double left = random.uniform() * total_weight();
    std::size_t kernel = 0;
    for (; kernel < weights_.size() && left >= weights_[kernel]; ++kernel) {
      left -= weights_[kernel];
    }
    Point point;
    for (std::size_t axis = 0; axis < space_.size(); ++axis) {
      point.push_back(space_[axis].at(kernel == weights_.size()
                                          ? random.uniform()
                                          : draw_near(centres_[kernel][axis], axis, random)));
    }
    return point;
  }

  [[nodiscard]] double at(const Point& point) const {
    const std::vector<double> fractions = fractions_of(point);
    double sum = 1;
    for (std::size_t kernel = 0; kernel < centres_.size(); ++kernel) {
      double exponent = 0;
      double factor = weights_[kernel];
      for (std::size_t axis = 0; axis < space_.size(); ++axis) {
        const double distance = fractions[axis] - centres_[kernel][axis];
        if (space_[axis].kind == Dimension::Kind::choice) {
          factor *=
              redraw_chance() + (distance == 0 ? (1 - redraw_chance()) * space_[axis].size() : 0);
        } else {
          const double deviation = deviation_of(axis);
          exponent -= distance * distance / (2 * deviation * deviation);
          factor *= std::numbers::inv_sqrtpi / (std::numbers::sqrt2 * deviation);
        }
      }
      sum += factor * std::exp(exponent);
    }
    return sum / total_weight();
  }

 private:
  [[nodiscard]] double total_weight() const {
    return std::accumulate(weights_.begin(), weights_.end(), 1.0);
  }
  [[nodiscard]] double redraw_chance() const { return std::min(3 * width_, 1.0); }
  [[nodiscard]] double deviation_of(std::size_t axis) const {
    return space_[axis].is_discrete() ? std::max(width_, 0.4 / space_[axis].size()) : width_;
  }

  [[nodiscard]] std::vector<double> fractions_of(const Point& point) const {
    std::vector<double> fractions(point.size());
    std::ranges::transform(space_, point, fractions.begin(), &Dimension::fraction_of);
    return fractions;
  }

  double draw_near(double centre, std::size_t axis, Random& random) const {
    if (space_[axis].kind == Dimension::Kind::choice) {
      return random.uniform() < redraw_chance() ? random.uniform() : centre;
    }
    // Reflected at both ends.
    return std::abs(std::remainder(centre + deviation_of(axis) * random.normal(), 2.0));
  }

  const Space& space_;
  std::vector<std::vector<double>> centres_;
  std::vector<double> weights_;
  double width_;
};

}  // namespace

std::vector<Point> tpe_candidates(const Space& space, std::span<const Point> ranked,
                                  std::size_t scored, Random& random) {
  const std::size_t good_count = std::min({(ranked.size() + 9) / 10, most_good, scored});
  const double width = 0.7 / std::sqrt(static_cast<double>(ranked.size()));
  const Density good(space, ranked.first(good_count), std::vector(good_count, 1.0), width);
  const Density bad(space, ranked.subspan(good_count), std::vector(ranked.size() - good_count, 1.0),
                    width);
  std::vector<std::pair<double, Point>> drawn;
  while (drawn.size() < candidates_drawn) {
    Point point = good.draw(random);
    const double ratio = bad.at(point) / good.at(point);
    drawn.emplace_back(ratio, std::move(point));
  }
  std::ranges::sort(drawn);
  std::vector<Point> candidates;
  for (auto& [ratio, point] : drawn) {
    candidates.push_back(std::move(point));
  }
  return candidates;
}

}  // namespace jobq::sweep
