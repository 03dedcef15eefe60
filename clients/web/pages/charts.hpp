#pragma once

#include <string>
#include <vector>

#include "clients/web/pages/pages.hpp"
#include "queue/store/read/curves.hpp"

// Lists for charts.html. A chart fetches its points by itself, once it comes into view.

namespace jobq::web {

inline constexpr std::size_t most_curves = 12;

/// What a page's charts have in common.
struct ChartScope {
  /// At most `most_curves`. One task gets a curve for each rank, and several get rank 0's.
  std::vector<TaskId> tasks;
  int first_rank = 0;
  bool may_grow = false;
};

/// What the tasks have reported, a page at a time from the address's `metric` on.
struct MetricCharts {
  std::vector<std::string> names;
  /// With `charts`, and the links `first` and `next`.
  Data data;
};

MetricCharts metric_charts(const Visit& visit, const ChartScope& scope);

/// What the workers have sampled of one task.
List sample_charts(const Visit& visit, const ChartScope& scope);

/// For plot.js.
Data curve_data(const store::Curve& curve, const store::CurveRequest& request);

}  // namespace jobq::web
