#include "queue/store/read/workers.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/processes.hpp"

namespace jobq {

std::vector<WorkerRecord> running_workers(Store& store) {
  std::vector<WorkerRecord> workers = present_workers(store.database());
  std::erase_if(workers, [](const WorkerRecord& worker) { return is_known_dead(worker.process); });
  return workers;
}

std::vector<WorkerRecord> independent_workers(Store& store) {
  std::vector<WorkerRecord> workers = present_workers(store.database());
  std::erase_if(workers, [&](const WorkerRecord& worker) {
    return worker.machine || worker.state != WorkerState::live ||
           is_silent(worker, store.clock().now()) || is_known_dead(worker.process);
  });
  return workers;
}

bool is_silent(const WorkerRecord& worker, Instant now) {
  return now - worker.seen_at > worker.lease;
}

std::vector<WorkerView> read_workers(Store& store, bool with_past) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  const std::vector<WorkerRecord> present = present_workers(db);
  std::vector<WorkerView> workers;
  for (ViewRow& row : read_rows(db.query(
           "SELECT * FROM workers WHERE :past OR state IN ('live', 'draining') ORDER BY id",
           {{":past", with_past}}))) {
    const auto record = std::ranges::find(present, row.integer("id"), &WorkerRecord::id);
    WorkerView worker{.row = std::move(row)};
    if (record != present.end() && is_known_dead(record->process)) {
      worker.row.json.set("state", JsonValue::string("dead"));
    } else if (record != present.end()) {
      worker.silent = is_silent(*record, store.clock().now());
      worker.allotments = allotments_of(db, record->id);
      worker.unavailable_gpus = record->unavailable_gpus;
    }
    JsonValue tasks = JsonValue::array();
    for (std::set<TaskId> listed; const Allotment& allotment : worker.allotments) {
      if (listed.insert(allotment.place.task).second) {
        tasks.items.push_back(JsonValue::number(std::to_string(allotment.place.task)));
      }
    }
    worker.row.json.set("tasks", std::move(tasks));
    workers.push_back(std::move(worker));
  }
  return workers;
}

}  // namespace jobq
