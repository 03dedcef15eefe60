#include "queue/store/read/workers.hpp"

#include <algorithm>
#include <utility>

#include "base/processes.hpp"

namespace jobq::store {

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

std::string WorkerView::condition() const {
  if (silent) {
    return "silent";
  }
  return row.text("state") == "live" && row.has("paused") ? "paused" : row.text("state");
}

std::vector<TaskId> WorkerView::tasks_on(const std::string& gpu) const {
  const auto found = tasks_by_gpu.find(gpu);
  return found == tasks_by_gpu.end() ? std::vector<TaskId>()
                                     : std::vector(found->second.begin(), found->second.end());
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
    JsonValue tasks = JsonValue::array();
    if (record != present.end() && is_known_dead(record->process)) {
      worker.row.json.set("state", JsonValue::string("dead"));
    } else if (record != present.end()) {
      worker.silent = is_silent(*record, store.clock().now());
      worker.unavailable_gpus = record->gpu_holders;
      for (const std::string& gpu : record->unavailable_gpus) {
        worker.unavailable_gpus.emplace(gpu, "unavailable");
      }
      for (const Allotment& run : allotments_of(db, record->id)) {
        worker.busy_cpus += run.needs.cpus;
        worker.busy_gpu_millis += run.needs.gpu_millis;
        worker.busy_memory += run.needs.memory;
        for (const std::string& gpu : run.gpus) {
          worker.tasks_by_gpu[gpu].insert(run.place.task);
        }
        if (worker.tasks.insert(run.place.task).second) {
          tasks.items.push_back(JsonValue::number(std::to_string(run.place.task)));
        }
      }
    }
    worker.row.json.set("tasks", std::move(tasks));
    workers.push_back(std::move(worker));
  }
  return workers;
}

}  // namespace jobq::store
