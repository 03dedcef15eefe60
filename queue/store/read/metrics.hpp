#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/metrics.hpp"
#include "queue/model/selection.hpp"
#include "queue/store/metric_values.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

/// A row of the `metrics` view. A run may have millions, so it is leaner than a ViewRow.
struct MetricPoint {
  int attempt = 0;
  int rank = 0;
  std::optional<std::int64_t> step;
  double value = 0;
  std::string at;
};

struct NameFilter {
  /// Those that workers take.
  bool with_samples = false;
  std::string from;
  std::size_t limit = SIZE_MAX;
};

/// In alphabetical order.
std::vector<std::string> metric_names(Store& store, TaskId task, const NameFilter& filter = {});

/// By rank, then by step, then in the order of their reports.
std::vector<MetricPoint> read_metric(Store& store, TaskId task, const std::string& name);

/// Rank 0's latest report for that step.
std::optional<double> value_at(Store& store, TaskId task, const std::string& name,
                               std::int64_t step);

struct Score {
  TaskId task = 0;
  double value = 0;
};

/// The selected tasks that have a finite score, best first, and the older first among equals. The
/// score is the number of that name in the task's result, else the metric's last value.
std::vector<Score> rank_tasks(Store& store, const Selection& selection, const Objective& objective);

}  // namespace jobq::store
