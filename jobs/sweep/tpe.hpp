#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "jobs/sweep/random.hpp"
#include "jobs/sweep/space.hpp"

namespace jobq::sweep {

/// The tree-structured Parzen estimator (Bergstra et al., 2011): draws candidates near the good
/// trials, and returns first those that are likeliest there and least likely among the rest.
/// `ranked` goes from best to worst. Only its first `scored`, at least one, can count as good.
std::vector<Point> tpe_candidates(const Space& space, std::span<const Point> ranked,
                                  std::size_t scored, Random& random);

}  // namespace jobq::sweep
