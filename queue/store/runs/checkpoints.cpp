#include "queue/store/runs/checkpoints.hpp"

#include "queue/store/columns.hpp"
#include "queue/store/runs/retention.hpp"

namespace jobq::store {

void remove_discarded(Writer& writer) {
  for (const std::string& path : writer.db.texts(R"sql(
           DELETE FROM jq_checkpoint
           WHERE discarded AND NOT EXISTS (SELECT 1 FROM jq_pin WHERE checkpoint = id)
           RETURNING path)sql")) {
    writer.trash(path);
  }
}

void record_checkpoint(Writer& writer, const RunId& run,
                       const protocol::CheckpointEvent& checkpoint) {
  writer.db.run(R"sql(
      INSERT INTO jq_checkpoint (task, attempt, step, path, metrics, at_ms)
      VALUES (:task, :attempt, :step, :path, :metrics, :now))sql",
                run,
                {{":step", checkpoint.step},
                 {":path", checkpoint.path},
                 {":metrics", to_column(checkpoint.metrics)},
                 {":now", writer.now()}});
  apply_retention_after(writer, run.task, writer.db.last_id(), checkpoint.keep);
  // A task that makes progress between losses is not the one that kills its machines.
  writer.db.run("UPDATE jq_task SET losses = 0 WHERE id = :id AND losses > 0", {{":id", run.task}});
}

void discard_checkpoints(Writer& writer, TaskId task) {
  if (writer.db.run("UPDATE jq_checkpoint SET discarded = 1, score = NULL WHERE task = :task",
                    {{":task", task}}) > 0) {
    remove_discarded(writer);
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
    remove_discarded(writer);
  }
}

}  // namespace jobq::store
