#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/store/store.hpp"

// Metrics for drawing. No call takes longer because a task has more points.

namespace jobq::store {

struct CurveRequest {
  TaskId task = 0;
  std::string name;
  int rank = 0;
  /// At least 2. A thinned curve also has some of the points that are not finite.
  std::size_t most_points = 1000;
  std::int64_t first_step = std::numeric_limits<std::int64_t>::min();
  std::int64_t last_step = std::numeric_limits<std::int64_t>::max();
};

struct Curve {
  struct Point {
    double x = 0;
    double y = 0;
  };

  /// In order of x, and always with the first and the last.
  std::vector<Point> points;
  /// If not, x is the seconds since the first point.
  bool is_by_step = true;
  /// Whether points were left out, at even distances.
  bool is_thinned = false;
};

/// The points that have a step. If none has, or very many all have the same, those by time.
Curve read_curve(Store& store, const CurveRequest& request);

/// The first `limit` ranks from `from` on that have reported the metric.
std::vector<int> curve_ranks(Store& store, TaskId task, const std::string& name, int from,
                             std::size_t limit);

}  // namespace jobq::store
