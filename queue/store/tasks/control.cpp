#include "queue/store/tasks/control.hpp"

#include <algorithm>

#include "base/processes.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/runs.hpp"
#include "queue/store/tasks/cancel.hpp"
#include "queue/store/tasks/changes.hpp"
#include "queue/store/tasks/graph.hpp"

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

}  // namespace

Changes cancel_tasks(Store& store, const Selection& selection) {
  Changes changes = even_on_a_full_disk(store, [&] { return cancel_selected(store, selection); });
  empty_trash(store);
  return changes;
}

Changes hold_tasks(Store& store, const Selection& selection) {
  Writer writer(store);
  Changes changes = sort_selection(writer.db, selection, [](TaskId, TaskState state) {
    if (state == TaskState::waiting || state == TaskState::ready) {
      return "";
    }
    if (state == TaskState::running) {
      return "it is running; stop it with 'jq cancel'";
    }
    return state == TaskState::held ? "it is already held" : "it has ended";
  });
  for (const TaskId task : changes.changed) {
    writer.db.run("UPDATE jq_task SET state = 'held', reclaimable = 0 WHERE id = :id",
                  {{":id", task}});
    writer.note("held", "by jq hold", task);
  }
  writer.wake_workers = true;  // One may be keeping room for these.
  writer.commit();
  return changes;
}

Changes release_tasks(Store& store, const Selection& selection) {
  Writer writer(store);
  Changes changes = sort_selection(writer.db, selection, [](TaskId, TaskState state) {
    return state == TaskState::held ? "" : "it is not held";
  });
  for (const TaskId task : changes.changed) {
    writer.db.run("UPDATE jq_task SET state = 'waiting' WHERE id = :id", {{":id", task}});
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
