#include "queue/store/runs/spawns.hpp"

#include "base/errors.hpp"
#include "queue/store/tasks/batch.hpp"
#include "queue/store/tasks/children.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

bool spawned_nothing(Database& db, TaskId task, int attempt) {
  return db.exists(R"sql(
      SELECT 1 FROM jq_run WHERE task = :task AND attempt = :attempt AND outcome = 'spawned'
        AND NOT EXISTS (SELECT 1 FROM jq_task WHERE parent = :task AND parent_attempt = :attempt))sql",
                   {{":task", task}, {":attempt", attempt}});
}

bool has_news(Database& db, TaskId task) {
  return db.exists("SELECT 1 FROM jq_task WHERE id = :id AND has_news", {{":id", task}});
}

void spawn_and_wait(Writer& writer, const RunId& run, const protocol::RunEnd& end) {
  const TaskId last_before = last_task_id(writer.db);
  const bool was_woken = wake_of(writer.db, run.task).has_value();
  enqueue_children(writer, run, end.children);
  supervise(writer, run.task, end.supervision);
  const bool has_children = await_children(writer, run.task, end.supervision.wake);
  if (end.supervision.wake) {
    if (!has_children && !has_news(writer.db, run.task)) {
      throw UserError("it asks to be woken, but has no unfinished child");
    }
  } else if (!was_woken && last_task_id(writer.db) == last_before &&
             spawned_nothing(writer.db, run.task, run.attempt - 1)) {
    // Once is a list that happened to be empty. Twice is a parent that would be woken for ever.
    throw UserError("twice in a row it added no child: its list is empty, or its keys are taken");
  }
}

}  // namespace

std::int64_t apply_to_children(Writer& writer, const RunId& run, protocol::RunEnd& end) {
  const Supervision& asked = end.supervision;
  if (end.outcome == Outcome::succeeded) {
    // It has yet to see what happened while it ran, such as an edit that gave it more to do.
    if (std::optional<Wake> wake = wake_of(writer.db, run.task);
        wake && has_news(writer.db, run.task)) {
      end.outcome = Outcome::spawned;
      end.supervision.wake = std::move(wake);
    } else if (asked.stops.empty() && asked.discards.empty() && !asked.stand_in) {
      return 0;
    }
  } else if (end.outcome != Outcome::spawned) {
    return 0;
  }
  const TaskId last_before = last_task_id(writer.db);
  writer.db.run("SAVEPOINT spawn");
  try {
    if (end.outcome == Outcome::spawned) {
      spawn_and_wait(writer, run, end);
    } else {
      supervise(writer, run.task, asked);
    }
  } catch (const UserError& error) {
    writer.db.run("ROLLBACK TO spawn");
    end.outcome = Outcome::failed;
    end.error = std::string("cannot spawn: ") + error.what();
  }
  writer.db.run("RELEASE spawn");
  return last_task_id(writer.db) - last_before;
}

}  // namespace jobq::store
