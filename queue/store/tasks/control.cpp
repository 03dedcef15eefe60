#include "queue/store/tasks/control.hpp"

#include <algorithm>
#include <set>

#include "base/processes.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/runs.hpp"
#include "queue/store/tasks/cancel.hpp"
#include "queue/store/tasks/changes.hpp"
#include "queue/store/tasks/graph.hpp"
#include "queue/store/tasks/requeue.hpp"

namespace jobq::store {
namespace {

/// A dead worker's keepers have killed its tasks. A live worker would confirm that; if there is
/// none, the cancel would never end.
void close_runs_if_all_workers_are_dead(Writer& writer) {
  const std::vector<WorkerRecord> workers = present_workers(writer.db);
  if (!std::ranges::all_of(workers, is_known_dead, &WorkerRecord::process)) {
    return;
  }
  for (const WorkerRecord& worker : workers) {
    for (const OpenRun& run : open_runs_of(writer.db, worker.id)) {
      if (run.cancelling) {
        close_run(writer, run.id, {.outcome = Outcome::cancelled});
        writer.trash(storage::Storage::staging(run.id));
      }
    }
  }
}

Changes cancel_selected(Store& store, const Selection& selection) {
  Writer writer(store);
  Changes changes = sort_selection(writer.db, selection, [](TaskId, TaskState state) {
    return has_ended(state) ? "it has already ended" : "";
  });
  for (const TaskId task : changes.changed) {
    writer.note("cancelled", "by jq cancel", task);
  }
  changes.changed = cancel_with_children(writer, changes.changed);
  close_runs_if_all_workers_are_dead(writer);
  writer.wake_workers = true;
  writer.commit();
  return changes;
}

/// Empty if the running task can go back in line.
std::string objection_to_requeue(Database& db, TaskId task) {
  if (is_interactive_shell(db, task)) {
    return "it is an interactive shell, which cannot resume; 'jq cancel' ends it";
  }
  Rows row =
      db.query("SELECT stop_reason FROM jq_task WHERE id = :id AND cancelling", {{":id", task}});
  if (!row.next()) {
    return "";
  }
  return row.is_null("stop_reason") ? "it is being cancelled" : "it is being stopped";
}

Changes stop_selected(Store& store, const Selection& selection) {
  Writer writer(store);
  Changes changes = sort_selection(writer.db, selection, [&](TaskId task, TaskState state) {
    if (writer.db.exists(
            "SELECT 1 FROM jq_task WHERE id = :id AND cancelling AND stop_reason IS NULL",
            {{":id", task}})) {
      return "it is being cancelled";
    }
    return has_ended(state) ? "it has already ended" : "";
  });
  for (const TaskId task : changes.changed) {
    writer.note("stopped", "by jq stop", task);
  }
  changes.changed = stop_with_children(writer, changes.changed, "'jq stop' ended it early");
  close_runs_if_all_workers_are_dead(writer);
  writer.commit();
  return changes;
}

/// Whoever holds a whole group may mean only to keep the rest of it from starting.
std::set<TaskId> running_tasks_to_spare(Writer& writer, const Selection& selection) {
  std::set<TaskId> spared;
  if (std::ranges::count(selection.states, TaskState::running) == 0) {
    for (const Occupant& occupant : read_occupants(writer.db, writer.now())) {
      if (!occupant.is_leaving && !occupant.is_interactive && occupant.would_lose_progress()) {
        spared.insert(occupant.place.task);
      }
    }
  }
  for (const TaskId named : selection.ids) {
    spared.erase(named);
  }
  return spared;
}

/// A sweep's id stands for its trials too: those that are held or on their way there, or the rest.
Selection with_trials(Database& db, const Selection& selection, bool held) {
  Selection wider = selection;
  for (const TaskId named : selection.ids) {
    std::ranges::copy(db.integers(R"sql(
        SELECT t.id FROM jq_task AS sweep CROSS JOIN jq_task AS t ON t.parent = sweep.id
        WHERE sweep.id = :id AND sweep.wake_steps IS NOT NULL AND t.finished_at_ms IS NULL
          AND NOT t.cancelling AND (t.state = 'held' OR t.holding) = :held)sql",
                                  {{":id", named}, {":held", held}}),
                      std::back_inserter(wider.ids));
  }
  return wider;
}

}  // namespace

Changes cancel_tasks(Store& store, const Selection& selection) {
  Changes changes = even_on_a_full_disk(store, [&] { return cancel_selected(store, selection); });
  empty_trash(store);
  return changes;
}

Changes stop_tasks(Store& store, const Selection& selection) {
  Changes changes = even_on_a_full_disk(store, [&] { return stop_selected(store, selection); });
  empty_trash(store);
  return changes;
}

Changes requeue_tasks(Store& store, const Selection& selection) {
  Writer writer(store);
  Changes changes =
      sort_selection(writer.db, selection, [&](TaskId task, TaskState state) -> std::string {
        if (state == TaskState::running) {
          return objection_to_requeue(writer.db, task);
        }
        return has_ended(state) ? "it has ended; 'jq retry' runs it again" : "it is not running";
      });
  for (const TaskId task : changes.changed) {
    writer.note("preempted", "by jq requeue", task);
    ask_to_requeue(writer, task, "it was requeued by hand");
  }
  writer.commit();
  return changes;
}

Changes hold_tasks(Store& store, const Selection& selection) {
  Writer writer(store);
  const std::set<TaskId> spared = running_tasks_to_spare(writer, selection);
  const Selection wider = with_trials(writer.db, selection, false);
  Changes changes =
      sort_selection(writer.db, wider, [&](TaskId task, TaskState state) -> std::string {
        if (spared.contains(task)) {
          return "it is running, and has no recent checkpoint; name it by its id to stop it anyway";
        }
        if (state == TaskState::running) {
          return objection_to_requeue(writer.db, task);
        }
        if (state == TaskState::held) {
          return "it is already held";
        }
        return has_ended(state) ? "it has ended" : "";
      });
  for (const TaskId task : changes.changed) {
    if (writer.db.run(R"sql(
            UPDATE jq_task SET state = 'held', reclaimable = 0
            WHERE id = :id AND state <> 'running')sql",
                      {{":id", task}}) == 0) {
      writer.db.run("UPDATE jq_task SET holding = 1 WHERE id = :id", {{":id", task}});
      ask_to_requeue(writer, task, "it was held while it ran");
    }
    writer.note("held", "by jq hold", task);
  }
  writer.wake_workers = true;  // One may be keeping room for these.
  writer.commit();
  return changes;
}

Changes release_tasks(Store& store, const Selection& selection) {
  Writer writer(store);
  const std::vector<TaskId> holding =
      writer.db.integers("SELECT id FROM jq_task WHERE state = 'running' AND holding");
  const Selection wider = with_trials(writer.db, selection, true);
  Changes changes = sort_selection(writer.db, wider, [&](TaskId task, TaskState state) {
    return state == TaskState::held || std::ranges::count(holding, task) > 0 ? ""
                                                                             : "it is not held";
  });
  for (const TaskId task : changes.changed) {
    if (writer.db.run("UPDATE jq_task SET state = 'waiting' WHERE id = :id AND state = 'held'",
                      {{":id", task}}) == 0) {
      writer.db.run("UPDATE jq_task SET holding = 0 WHERE id = :id", {{":id", task}});
    }
    advance(writer, task);
    writer.note("released", "by jq release", task);
  }
  writer.commit();
  return changes;
}

std::vector<WorkerId> set_draining(Store& store, const std::vector<WorkerId>& workers,
                                   bool draining) {
  Writer writer(store);
  const WorkerState from = draining ? WorkerState::live : WorkerState::draining;
  const WorkerState to = draining ? WorkerState::draining : WorkerState::live;
  std::vector<WorkerId> changed;
  for (const WorkerId worker : workers) {
    if (writer.db.run(R"sql(
        UPDATE jq_worker SET state = :to, reserved_for = NULL WHERE id = :id AND state = :from)sql",
                      {{":to", to}, {":id", worker}, {":from", from}}) > 0) {
      writer.note(draining ? "draining" : "undrained", "by jq drain", std::nullopt, worker);
      changed.push_back(worker);
    }
  }
  writer.wake_workers = true;
  writer.commit();
  return changed;
}

}  // namespace jobq::store
