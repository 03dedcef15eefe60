#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "jobs/sweep/random.hpp"
#include "jobs/sweep/space.hpp"

namespace jobq::sweep {

/// The tree-structured Parzen estimator (Bergstra et al., 2011), with kernels that span all
/// dimensions. `ranked` has the points of earlier trials from best to worst, of which only the
/// first `scored` can count as good. Returns candidates for the next trial, the most promising
/// first.
std::vector<Point> tpe_candidates(const Space& space, std::span<const Point> ranked,
                                  std::size_t scored, Random& random);

}  // namespace jobq::sweep
