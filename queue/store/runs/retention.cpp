#include "queue/store/runs/retention.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

#include "queue/model/retention_score.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/metric_values.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/checkpoints.hpp"

namespace jobq::store {
namespace {

/// Its own value of `metric`. If it came without one, it takes what its attempt reported at its
/// step.
std::optional<double> adopt_value(Database& db, std::int64_t checkpoint,
                                  const std::string& metric) {
  Metrics metrics;
  if (Rows row = db.query(R"sql(
          SELECT value, metrics FROM jq_checkpoint AS c
          LEFT JOIN jq_metric AS m
            ON (m.task, name, rank, m.step, m.attempt) = (c.task, :name, 0, c.step, c.attempt)
          WHERE c.id = :id ORDER BY m.id DESC LIMIT 1)sql",
                          {{":id", checkpoint}, {":name", metric}});
      row.next()) {
    metrics = from_column<Metrics>(row.text("metrics"));
    if (metrics.contains(metric)) {
      return metrics[metric];
    }
    if (row.is_null("value")) {
      return std::nullopt;
    }
    metrics[metric] = metric_value(row);
  }
  db.run("UPDATE jq_checkpoint SET metrics = :metrics WHERE id = :id",
         {{":metrics", to_column(metrics)}, {":id", checkpoint}});
  return metrics[metric];
}

/// Without an objective all are equal, and the oldest goes first.
std::optional<double> score_of(Database& db, std::int64_t checkpoint,
                               const std::optional<Objective>& best) {
  const std::optional<double> value = best ? adopt_value(db, checkpoint, best->metric) : 0;
  return best && value ? retention_score(*value, *best) : value;
}

void score_and_discard(Writer& writer, TaskId task, std::vector<std::int64_t> checkpoints,
                       std::optional<int> default_keep = {}) {
  Database& db = writer.db;
  const Bindings of_task = {{":task", task}};
  Retention retention;
  if (Rows row =
          db.query("SELECT keep, best_metric, best_is_max FROM jq_task WHERE id = :task", of_task);
      row.next()) {
    retention = retention_of(row);
  }
  if (db.exists("SELECT 1 FROM jq_task WHERE id = :task AND scored IS NULL", of_task)) {
    db.run("UPDATE jq_checkpoint SET score = NULL WHERE task = :task", of_task);
    db.run("UPDATE jq_task SET scored = 0 WHERE id = :task", of_task);
    checkpoints =
        db.integers("SELECT id FROM jq_checkpoint WHERE task = :task AND NOT discarded", of_task);
  }
  for (const std::int64_t id : checkpoints) {
    db.run("UPDATE jq_checkpoint SET score = :score WHERE id = :id",
           {{":score", score_of(db, id, retention.best)}, {":id", id}});
  }
  const std::optional<int> keep = retention.keep ? retention.keep : default_keep;
  if (keep &&
      db.run(R"sql(
          UPDATE jq_checkpoint SET discarded = 1, score = NULL
          WHERE id <> :latest AND id IN (
            SELECT id FROM jq_checkpoint WHERE task = :task AND score IS NOT NULL ORDER BY score, id
            LIMIT (SELECT max(scored - :keep, 0) FROM jq_task WHERE id = :task)))sql",
             {{":task", task}, {":keep", keep}, {":latest", latest_checkpoint(db, task)}}) > 0) {
    remove_discarded(writer);
  }
}

}  // namespace

void apply_retention_after(Writer& writer, TaskId task, std::int64_t checkpoint,
                           std::optional<int> keep) {
  score_and_discard(writer, task, {checkpoint}, keep);
}

void apply_retention_at_step(Writer& writer, const RunId& run, std::int64_t step) {
  const std::vector<std::int64_t> unscored = writer.db.integers(
      R"sql(
      SELECT id FROM jq_checkpoint
      WHERE task = :task AND attempt = :attempt AND step = :step AND score IS NULL
        AND NOT discarded)sql",
      {{":task", run.task}, {":attempt", run.attempt}, {":step", step}});
  if (!unscored.empty()) {
    score_and_discard(writer, run.task, unscored);
  }
}

void apply_retention_anew(Writer& writer, TaskId task) {
  writer.db.run("UPDATE jq_task SET scored = NULL WHERE id = :task", {{":task", task}});
  score_and_discard(writer, task, {});
}

Surplus find_surplus(Database& db, TaskId task, int keep, const std::optional<Objective>& best) {
  const std::optional<std::int64_t> latest = latest_checkpoint(db, task);
  Surplus surplus;
  std::vector<std::pair<double, std::int64_t>> ranked;
  for (const std::int64_t id :
       db.integers("SELECT id FROM jq_checkpoint WHERE task = :task AND NOT discarded",
                   {{":task", task}})) {
    if (const std::optional<double> score = score_of(db, id, best)) {
      ranked.emplace_back(*score, id);
    } else if (id != latest) {
      ++surplus.unranked;
    }
  }
  std::ranges::sort(ranked, std::greater());
  for (const auto& [score, id] : ranked | std::views::drop(keep)) {
    if (id != latest) {
      surplus.checkpoints.push_back(id);
    }
  }
  return surplus;
}

}  // namespace jobq::store
