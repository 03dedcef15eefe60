#include "queue/store/tasks/children.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/metric_values.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/tasks/cancel.hpp"
#include "queue/store/tasks/graph.hpp"

namespace jobq::store {
namespace {

/// Points without a step are counted from 1.
std::optional<Milestone> find_milestone(Database& db, TaskId task, const std::string& metric,
                                        std::int64_t step) {
  for (const char* sql : {R"sql(
           SELECT value, id FROM jq_metric INDEXED BY jq_metric_by_task
           WHERE task = :task AND name = :name AND rank = 0 AND step >= :step
           ORDER BY step, id LIMIT 1)sql",
                          R"sql(
           SELECT value, id FROM jq_metric INDEXED BY jq_metric_by_task
           WHERE task = :task AND name = :name AND rank = 0 AND step IS NULL
           ORDER BY id LIMIT 1 OFFSET :step - 1)sql"}) {
    if (Rows row = db.query(sql, {{":task", task}, {":name", metric}, {":step", step}});
        row.next()) {
      return Milestone{.value = metric_value(row), .order = row.integer("id")};
    }
  }
  return std::nullopt;
}

std::vector<Milestone> milestones_of(Database& db, TaskId task, const Wake& wake) {
  std::vector<Milestone> milestones;
  for (const std::int64_t step : wake.steps) {
    const std::optional<Milestone> reached = find_milestone(db, task, wake.metric, step);
    if (!reached) {
      break;
    }
    milestones.push_back(*reached);
  }
  return milestones;
}

void require_child(Database& db, TaskId parent, TaskId child) {
  if (!db.exists("SELECT 1 FROM jq_task WHERE id = :child AND parent = :parent",
                 {{":child", child}, {":parent", parent}})) {
    throw UserError("task " + std::to_string(child) + " is not its child");
  }
}

bool may_lose_checkpoints(Database& db, TaskId child) {
  return !db.exists(R"sql(
      SELECT 1 FROM jq_task WHERE id = :id AND finished_at_ms IS NULL
      UNION ALL
      SELECT 1 FROM jq_task WHERE from_checkpoint = :id AND finished_at_ms IS NULL
      UNION ALL
      SELECT 1 FROM jq_dependency JOIN jq_task ON id = task
      WHERE depends_on = :id AND finished_at_ms IS NULL)sql",
                    {{":id", child}});
}

}  // namespace

std::optional<Wake> wake_of(Database& db, TaskId parent) {
  Rows row = db.query(
      "SELECT wake_metric, wake_steps FROM jq_task WHERE id = :id AND wake_steps IS NOT NULL",
      {{":id", parent}});
  if (!row.next()) {
    return std::nullopt;
  }
  return Wake{.metric = row.text("wake_metric"),
              .steps = from_column<std::vector<std::int64_t>>(row.text("wake_steps"))};
}

void wake(Writer& writer, TaskId parent) {
  writer.db.run(R"sql(
      UPDATE jq_task SET has_news = 1, live_children = iif(wake_steps IS NULL, live_children, 0)
      WHERE id = :id)sql",
                {{":id", parent}});
  advance(writer, parent);
}

bool is_milestone(Database& db, TaskId child, const Wake& wake, std::int64_t point) {
  return std::ranges::count(milestones_of(db, child, wake), point, &Milestone::order) > 0;
}

std::vector<Input> watched_children(Database& db, TaskId parent, const Wake& wake) {
  std::vector<Input> children;
  Rows row = db.query(R"sql(
      SELECT id, name, job, state, params, result, error, was_rented, cancelling,
             started_at_ms, finished_at_ms,
             EXISTS (SELECT 1 FROM jq_checkpoint WHERE task = t.id AND NOT discarded) AS has_checkpoint
      FROM jq_task AS t
      WHERE parent = :id AND spent = 0
        AND parent_attempt > (SELECT fresh_after FROM jq_task WHERE id = :id))sql",
                      {{":id", parent}});
  while (row.next()) {
    const TaskId id = row.integer("id");
    ChildProgress progress{.last_value = last_value(db, id, wake.metric),
                           .started_at = row.maybe(&Rows::time, "started_at_ms"),
                           .finished_at = row.maybe(&Rows::time, "finished_at_ms"),
                           .is_stopping = row.flag("cancelling"),
                           .has_checkpoint = row.flag("has_checkpoint")};
    if (progress.last_value) {
      progress.milestones = milestones_of(db, id, wake);
    }
    children.push_back({.id = id,
                        .name = row.text("name"),
                        .job = row.text("job"),
                        .state = row.named<TaskState>("state"),
                        .kind = "child",
                        .params = row.text("params"),
                        .result = row.text("result"),
                        .error = first_line(row.text("error")),
                        .was_rented = row.flag("was_rented"),
                        .progress = std::move(progress)});
  }
  return children;
}

void supervise(Writer& writer, TaskId parent, const Supervision& asked) {
  Database& db = writer.db;
  for (const auto& [child, reason] : asked.stops) {
    require_child(db, parent, child);
    if (db.exists(
            "SELECT 1 FROM jq_task WHERE id = :id AND finished_at_ms IS NULL AND NOT cancelling",
            {{":id", child}})) {
      writer.note("stopped", "by its parent " + std::to_string(parent) + ": " + reason, child);
      stop_with_children(writer, {child}, reason.empty() ? "its parent stopped it" : reason);
    }
  }
  for (const TaskId child : asked.discards) {
    require_child(db, parent, child);
    if (may_lose_checkpoints(db, child)) {
      discard_checkpoints(writer, child);
    }
  }
  if (asked.stand_in) {
    require_child(db, parent, *asked.stand_in);
    db.run(R"sql(
        UPDATE jq_task
        SET stand_in = :owner,
            was_rented = was_rented OR EXISTS (SELECT 1 FROM jq_task WHERE id = :owner AND was_rented)
        WHERE id = :id)sql",
           {{":owner", owner_of_files(db, *asked.stand_in)}, {":id", parent}});
  }
}

bool await_children(Writer& writer, TaskId parent, const std::optional<Wake>& wake) {
  const std::int64_t unfinished =
      writer.db
          .integer("SELECT count(*) FROM jq_task WHERE parent = :id AND finished_at_ms IS NULL",
                   {{":id", parent}})
          .value_or(0);
  // It has yet to see its children by the new metric and steps.
  if (const std::optional<Wake> before = wake_of(writer.db, parent);
      wake && before && (wake->metric != before->metric || wake->steps != before->steps)) {
    writer.db.run("UPDATE jq_task SET has_news = 1 WHERE id = :id", {{":id", parent}});
  }
  const SqlValue null = std::nullopt;
  writer.db.run(R"sql(
      UPDATE jq_task
      SET wake_metric = :metric, wake_steps = :steps,
          live_children = iif(:steps IS NULL, :unfinished, :unfinished > 0 AND NOT has_news)
      WHERE id = :id)sql",
                {{":metric", wake ? SqlValue(wake->metric) : null},
                 {":steps", wake ? SqlValue(to_column(wake->steps)) : null},
                 {":unfinished", unfinished},
                 {":id", parent}});
  return unfinished > 0;
}

TaskId owner_of_files(Database& db, TaskId task) {
  return db.integer("SELECT stand_in FROM jq_task WHERE id = :id AND stand_in", {{":id", task}})
      .value_or(task);
}

}  // namespace jobq::store
