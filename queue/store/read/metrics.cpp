#include "queue/store/read/metrics.hpp"

#include <algorithm>
#include <cmath>

#include "queue/model/sample_names.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

std::optional<double> score_in_result(const std::string& json, const std::string& name) {
  const JsonValue result = object_in_column(json.empty() ? "{}" : json);
  const JsonValue* member = find_by_path(result, name);
  return member ? number_of(*member) : std::nullopt;
}

}  // namespace

std::vector<std::string> metric_names(Store& store, TaskId task, const NameFilter& filter) {
  std::vector<std::string> names;
  // One step down the index for each name, however many points it has.
  for (std::string next = filter.from; names.size() < filter.limit;) {
    Rows row = store.database().query(
        "SELECT name FROM jq_metric WHERE task = :task AND name >= :from ORDER BY name LIMIT 1",
        {{":task", task}, {":from", next}});
    if (!row.next()) {
      break;
    }
    std::string name = row.text("name");
    next = name + '\0';
    if (filter.with_samples || !is_sample_name(name)) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

std::vector<MetricPoint> read_metric(Store& store, TaskId task, const std::string& name) {
  std::vector<MetricPoint> points;
  Rows row = store.database().query(R"sql(
      SELECT value, attempt, rank, step, at FROM metrics
      WHERE task = :task AND name = :name ORDER BY rank, step)sql",
                                    {{":task", task}, {":name", name}});
  while (row.next()) {
    points.push_back({.attempt = row.small("attempt"),
                      .rank = row.small("rank"),
                      .step = row.maybe(&Rows::integer, "step"),
                      .value = metric_value(row),
                      .at = row.text("at")});
  }
  return points;
}

std::optional<double> value_at(Store& store, TaskId task, const std::string& name,
                               std::int64_t step) {
  Rows row = store.database().query(R"sql(
      SELECT value FROM jq_metric WHERE task = :task AND name = :name AND rank = 0 AND step = :step
      ORDER BY id DESC LIMIT 1)sql",
                                    {{":task", task}, {":name", name}, {":step", step}});
  return row.next() ? std::optional(metric_value(row)) : std::nullopt;
}

std::vector<Score> rank_tasks(Store& store, const Selection& selection,
                              const Objective& objective) {
  std::vector<Score> scores;
  for (Rows row =
           query_selection(store.database(),
                           "SELECT id, result FROM tasks WHERE {selected} ORDER BY id", selection);
       row.next();) {
    const TaskId task = row.integer("id");
    std::optional<double> score = score_in_result(row.text("result"), objective.metric);
    score = score ? score : last_value(store.database(), task, objective.metric);
    if (score && std::isfinite(*score)) {
      scores.push_back({.task = task, .value = *score});
    }
  }
  std::ranges::stable_sort(scores, [&](const Score& one, const Score& other) {
    return objective.prefers(one.value, other.value);
  });
  return scores;
}

}  // namespace jobq::store
