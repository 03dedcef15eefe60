#pragma once

#include <cmath>
#include <limits>

#include "queue/model/metrics.hpp"

namespace jobq {

/// Under `--keep`, the checkpoints with the lowest scores go first, and among equals the oldest.
inline double retention_score(double value, const Objective& best) {
  if (!std::isfinite(value)) {
    return -std::numeric_limits<double>::infinity();
  }
  return best.maximise ? value : -value;
}

}  // namespace jobq
