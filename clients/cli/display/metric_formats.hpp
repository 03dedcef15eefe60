#pragma once

#include <string>
#include <vector>

#include "base/terminal/console.hpp"
#include "queue/store/read/metrics.hpp"

namespace jobq::cli {

struct Series {
  std::string name;
  /// In the order of `read_metric`.
  std::vector<store::MetricPoint> points;
};

/// A row for each step, and a column for each metric.
void print_metric_table(const std::vector<Series>& metrics, const Screen& screen);

/// A curve for each metric and rank.
void print_metric_curves(const std::vector<Series>& metrics, const Screen& screen);

/// These two have the rows and columns of the `metrics` view.
void print_metric_csv(TaskId task, const std::vector<Series>& metrics);
void print_metric_json(TaskId task, const std::vector<Series>& metrics);

}  // namespace jobq::cli
