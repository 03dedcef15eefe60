#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "jobs/sweep/random.hpp"
#include "jobs/sweep/space.hpp"

namespace jobq::sweep {

/// A mixture of one kernel around each of some points, and of the uniform density with the
/// weight 1. A kernel spans all dimensions, so the mixture can follow parameters that depend on
/// each other.
class Density {
 public:
  /// `widths` has, for a range, the kernels' deviation as a fraction of it, and for a choice, the
  /// chance that it is drawn anew. `space` must outlive the Density.
  Density(const Space& space, std::span<const Point> points, std::vector<double> weights,
          std::vector<double> widths);

  [[nodiscard]] Point draw(Random& random) const;

  /// In proportion to the density at `point`.
  [[nodiscard]] double at(const Point& point) const;

 private:
  [[nodiscard]] double draw_near(std::size_t kernel, std::size_t axis, Random& random) const;

  const Space& space_;
  /// For each dimension, the fraction at which each kernel lies.
  std::vector<std::vector<double>> centres_;
  std::vector<double> weights_;
  std::vector<double> widths_;
};

}  // namespace jobq::sweep
