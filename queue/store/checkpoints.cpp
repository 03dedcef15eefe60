#include "queue/store/checkpoints.hpp"

#include <limits>
#include <utility>
#include <vector>

#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"

namespace jobq {
namespace {

void sweep(Writer& writer) {
  std::vector<std::string> paths;
  for (Rows gone = writer.db.query(R"sql(
           DELETE FROM jq_checkpoint
           WHERE discarded AND NOT EXISTS (SELECT 1 FROM jq_pin WHERE checkpoint = id)
           RETURNING path)sql");
       gone.next();) {
    paths.push_back(gone.text("path"));
  }
  for (const std::string& path : paths) {
    writer.trash(path);
  }
}

/// By their ids alone, so that a large --keep does not make each checkpoint dearer than the last.
bool may_have_more_than(Database& db, TaskId task, int count) {
  return db.exists(R"sql(
      SELECT 1 WHERE (SELECT max(id) FROM jq_checkpoint WHERE task = :task)
                   - (SELECT min(id) FROM jq_checkpoint WHERE task = :task) >= :count)sql",
                   {{":task", task}, {":count", count}});
}

/// If it came without that metric, it takes the value that its attempt reported at its step.
void adopt_reported_score(Database& db, ScoredCheckpoint& checkpoint, const std::string& metric) {
  if (Rows point = db.query(R"sql(
          SELECT value FROM jq_checkpoint AS c JOIN jq_metric AS m USING (task, attempt, step)
          WHERE c.id = :id AND name = :name AND rank = 0 ORDER BY m.id DESC LIMIT 1)sql",
                            {{":id", checkpoint.id}, {":name", metric}});
      point.next()) {
    const Rows::Cell cell = point.cell(0);
    const double* const number = std::get_if<double>(&cell);
    checkpoint.metrics[metric] = number ? *number : std::numeric_limits<double>::quiet_NaN();
  } else {
    return;
  }
  db.run("UPDATE jq_checkpoint SET metrics = :metrics WHERE id = :id",
         {{":metrics", to_column(checkpoint.metrics)}, {":id", checkpoint.id}});
}

}  // namespace

void record_checkpoint(Writer& writer, const RunId& run, const CheckpointEvent& checkpoint) {
  writer.db.run(R"sql(
      INSERT INTO jq_checkpoint (task, attempt, step, path, metrics, at_ms)
      VALUES (:task, :attempt, :step, :path, :metrics, :now))sql",
                {{":task", run.task},
                 {":attempt", run.attempt},
                 {":step", checkpoint.step},
                 {":path", checkpoint.path},
                 {":metrics", to_column(checkpoint.metrics)},
                 {":now", writer.now()}});
  // A task that makes progress between losses is not the one that kills its machines.
  writer.db.run("UPDATE jq_task SET losses = 0 WHERE id = :id AND losses > 0", {{":id", run.task}});
  apply_retention(writer, run.task);
}

void apply_retention(Writer& writer, TaskId task) {
  Retention retention;
  if (Rows row = writer.db.query(
          "SELECT keep, best_metric, best_is_max FROM jq_task WHERE id = :id", {{":id", task}});
      row.next()) {
    retention = retention_of(row);
  }
  if (!retention.keep || !may_have_more_than(writer.db, task, *retention.keep)) {
    return;
  }
  std::vector<ScoredCheckpoint> checkpoints;
  for (Rows row = writer.db.query(
           "SELECT id, metrics FROM jq_checkpoint WHERE task = :task AND NOT discarded",
           {{":task", task}});
       row.next();) {
    checkpoints.push_back(
        {.id = row.integer("id"), .metrics = from_column<Metrics>(row.text("metrics"))});
  }
  for (ScoredCheckpoint& checkpoint : checkpoints) {
    if (retention.best && !checkpoint.metrics.contains(retention.best->metric)) {
      adopt_reported_score(writer.db, checkpoint, retention.best->metric);
    }
  }
  for (const std::int64_t id : surplus_checkpoints(std::move(checkpoints), retention)) {
    writer.db.run("UPDATE jq_checkpoint SET discarded = 1 WHERE id = :id", {{":id", id}});
  }
  sweep(writer);
}

void discard_checkpoints(Writer& writer, TaskId task) {
  if (writer.db.run("UPDATE jq_checkpoint SET discarded = 1 WHERE task = :task",
                    {{":task", task}}) > 0) {
    sweep(writer);
  }
}

std::optional<std::int64_t> latest_checkpoint(Database& db, TaskId task) {
  return db.integer(
      "SELECT id FROM jq_checkpoint WHERE task = :task AND NOT discarded ORDER BY id DESC LIMIT 1",
      {{":task", task}});
}

std::string checkpoint_path(Database& db, std::int64_t checkpoint) {
  Rows row = db.query("SELECT path FROM jq_checkpoint WHERE id = :id", {{":id", checkpoint}});
  return row.next() ? row.text("path") : "";
}

void pin(Database& db, TaskId holder, std::int64_t checkpoint) {
  db.run("INSERT OR IGNORE INTO jq_pin (holder, checkpoint) VALUES (:holder, :checkpoint)",
         {{":holder", holder}, {":checkpoint", checkpoint}});
}

void drop_pins(Writer& writer, TaskId holder) {
  if (writer.db.run("DELETE FROM jq_pin WHERE holder = :holder", {{":holder", holder}}) > 0) {
    sweep(writer);
  }
}

}  // namespace jobq
