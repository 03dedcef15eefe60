#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/terminal/console.hpp"
#include "queue/store/read/metrics.hpp"
#include "queue/store/read/view_row.hpp"

namespace jobq::cli {

struct Series {
  TaskId task = 0;
  std::string name;
  /// In the order of `read_metric`.
  std::vector<store::MetricPoint> points;
};

/// A row for each task and step, and a column for each metric.
void print_metric_table(const std::vector<Series>& metrics, bool names_tasks, const Screen& screen);

/// Of one task: a chart for each metric and rank.
void print_metric_curves(const std::vector<Series>& metrics, const Screen& screen);

inline constexpr std::size_t most_compared_curves = 10;

/// A chart for each metric, with a curve for the lowest rank of each of `tasks`.
void print_compared_curves(const std::vector<Series>& metrics,
                           const std::vector<store::ViewRow>& tasks, const Screen& screen);

/// These two have the rows and columns of the `metrics` view, and hold one task's at a time.
using SeriesOfTask = std::function<std::vector<Series>(TaskId)>;
void print_metric_csv(const std::vector<TaskId>& tasks, const SeriesOfTask& read);
void print_metric_json(const std::vector<TaskId>& tasks, const SeriesOfTask& read);

}  // namespace jobq::cli
