#include "queue/store/tasks/ephemeral.hpp"

#include <limits>

#include "queue/storage/storage.hpp"
#include "queue/store/runs/checkpoints.hpp"

namespace jobq::store {
namespace {

void remove_files(Writer& writer, TaskId task) {
  writer.trash(storage::Storage::output(task));
  writer.trash(storage::Storage::stamp(task));
  writer.trash(storage::Storage::work(task));
  writer.trash(storage::Storage::work(task) + storage::Storage::work_record_suffix);
  discard_checkpoints(writer, task);
  // The folder itself goes only if no pin holds a checkpoint in it.
  if (!writer.db.exists("SELECT 1 FROM jq_checkpoint WHERE task = :id", {{":id", task}})) {
    writer.trash(storage::Storage::checkpoints(task));
  }
}

}  // namespace

void spend_children(Writer& writer, TaskId parent, std::int64_t last_attempt) {
  // Nearly every task has none, and a look costs less than an update.
  if (!writer.db.exists("SELECT 1 FROM jq_task WHERE parent = :id AND spent < 2 AND ephemeral",
                        {{":id", parent}})) {
    return;
  }
  writer.db.run(R"sql(
      UPDATE jq_task SET spent = 1
      WHERE parent = :id AND spent = 0 AND ephemeral
        AND parent_attempt <= :last_attempt AND finished_at_ms IS NOT NULL)sql",
                {{":id", parent}, {":last_attempt", last_attempt}});
  for (const TaskId child : writer.db.integers(R"sql(
           UPDATE jq_task SET spent = 2
           WHERE parent = :id AND spent = 1 AND finished_at_ms IS NOT NULL
             AND NOT EXISTS (
               SELECT 1 FROM jq_dependency JOIN jq_task AS other ON other.id = task
               WHERE depends_on = jq_task.id AND other.finished_at_ms IS NULL
               UNION ALL
               SELECT 1 FROM jq_task AS other
               WHERE other.from_checkpoint = jq_task.id AND other.finished_at_ms IS NULL)
           RETURNING id)sql",
                                               {{":id", parent}})) {
    remove_files(writer, child);
    // It can never run again, so it will not move on from children of its own.
    spend_children(writer, child, std::numeric_limits<std::int64_t>::max());
  }
}

}  // namespace jobq::store
