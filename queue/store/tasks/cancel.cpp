#include "queue/store/tasks/cancel.hpp"

#include <algorithm>
#include <string>

#include "base/units.hpp"
#include "queue/store/tasks/graph.hpp"

namespace jobq::store {
namespace {

/// Sorted. Notes `kind` for each descendant.
std::vector<TaskId> with_unfinished_descendants(Writer& writer, const std::vector<TaskId>& tasks,
                                                std::string_view kind) {
  std::vector<TaskId> all = tasks;
  for (std::size_t next = 0; next < all.size(); ++next) {
    const TaskId parent = all[next];
    for (const TaskId child :
         writer.db.integers("SELECT id FROM jq_task WHERE parent = :id AND finished_at_ms IS NULL",
                            {{":id", parent}})) {
      // Or the parent, when it is retried, would take the child for one that let it down.
      writer.db.run("UPDATE jq_task SET spent = 1 WHERE id = :id AND ephemeral", {{":id", child}});
      if (!std::ranges::binary_search(tasks, child)) {
        writer.note(kind, "with its parent " + std::to_string(parent), child);
        all.push_back(child);
      }
    }
  }
  std::ranges::sort(all);
  return all;
}

}  // namespace

std::vector<TaskId> cancel_with_children(Writer& writer, const std::vector<TaskId>& tasks) {
  std::vector<TaskId> all = with_unfinished_descendants(writer, tasks, "cancelled");
  std::vector<TaskId> not_running;
  for (const TaskId task : all) {
    if (writer.db.run(R"sql(
            UPDATE jq_task SET cancelling = 1, stop_reason = NULL
            WHERE id = :id AND state = 'running')sql",
                      {{":id", task}}) == 0) {
      not_running.push_back(task);
    }
  }
  end_tasks(writer, not_running, TaskState::cancelled);
  return all;
}

std::vector<TaskId> stop_with_children(Writer& writer, const std::vector<TaskId>& tasks,
                                       std::string_view reason) {
  std::vector<TaskId> all = with_unfinished_descendants(writer, tasks, "stopped");
  for (const TaskId task : all) {
    const std::optional<TaskId> parent =
        writer.db.integer("SELECT parent FROM jq_task WHERE id = :id", {{":id", task}});
    const std::string_view own_reason =
        parent && std::ranges::binary_search(all, *parent) ? stopped_with_parent : reason;
    writer.db.run(R"sql(
        UPDATE jq_task SET stop_reason = :reason, cancelling = (state = 'running')
        WHERE id = :id AND finished_at_ms IS NULL AND NOT cancelling)sql",
                  {{":reason", own_reason}, {":id", task}});
    if (!writer.db.exists("SELECT 1 FROM jq_task WHERE id = :id AND cancelling", {{":id", task}})) {
      skip_unneeded(writer, task, own_reason);
    }
  }
  writer.wake_workers = true;
  return all;
}

void cancel_overdue(Writer& writer) {
  std::vector<TaskId> overdue;
  for (Rows row = writer.db.query(R"sql(
           SELECT id, deadline_ms FROM jq_task INDEXED BY jq_task_due
           WHERE due_at_ms <= :now AND finished_at_ms IS NULL AND NOT cancelling)sql",
                                  {{":now", writer.now()}});
       row.next();) {
    overdue.push_back(row.integer("id"));
    writer.note("cancelled",
                "it missed its deadline of " + format_duration(row.duration("deadline_ms")),
                overdue.back());
  }
  std::ranges::sort(overdue);
  cancel_with_children(writer, overdue);
}

std::optional<Instant> next_deadline(Database& db) {
  const std::optional<std::int64_t> due = db.integer(R"sql(
      SELECT min(due_at_ms) FROM jq_task INDEXED BY jq_task_due
      WHERE due_at_ms IS NOT NULL AND finished_at_ms IS NULL AND NOT cancelling)sql");
  return due ? std::optional(Instant(Millis(*due))) : std::nullopt;
}

}  // namespace jobq::store
