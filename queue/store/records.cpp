#include "queue/store/records.hpp"

#include "base/errors.hpp"
#include "queue/store/columns.hpp"

namespace jobq::store {
namespace {

WorkerRecord worker_of(const Rows& row) {
  const std::vector<std::string> unavailable = split_ids(row.text("unavailable_gpus"));
  return {.id = row.integer("id"),
          .name = row.text("name"),
          .host = row.text("host"),
          .address = row.text("address"),
          .state = row.named<WorkerState>("state"),
          .sequence = row.integer("sequence"),
          .notices = row.integer("notices"),
          .started_at = row.time("started_at_ms"),
          .seen_at = row.time("seen_at_ms"),
          .lease = row.duration("lease_ms"),
          .process = {.machine = row.text("machine"),
                      .boot_id = row.text("boot_id"),
                      .pid_namespace = row.integer("pid_namespace"),
                      .pid = row.small("pid"),
                      .start_time = row.integer("process_start")},
          .machine = row.maybe(&Rows::integer, "machine_id"),
          .home = row.text("home"),
          .capacity = {.pool = row.text("pool"),
                       .cpus = row.small("cpus"),
                       .memory = row.integer("memory"),
                       .gpus = from_column<std::vector<Gpu>>(row.text("devices")),
                       .labels = from_column<Labels>(row.text("labels")),
                       .volumes = from_column<std::set<std::string>>(row.text("volumes")),
                       .takes_light_tasks = row.is_null("machine_id") && !row.flag("is_outdated")},
          .paused = row.text("paused"),
          .unavailable_gpus = {unavailable.begin(), unavailable.end()},
          .reserved_for = row.maybe(&Rows::integer, "reserved_for"),
          .reserved_at = row.time("reserved_at_ms"),
          .was_draining = row.flag("was_draining"),
          .gpu_holders = from_column<std::map<std::string, std::string>>(row.text("gpu_holders"))};
}

Needs needs_of(const Rows& row) {
  return {.pool = row.text("pool"),
          .cpus = row.small("cpus"),
          .memory = row.integer("memory"),
          .gpu_millis = row.small("gpu_millis"),
          .gpu_type = row.text("gpu_type"),
          .labels = from_column<Labels>(row.text("labels")),
          .volumes = from_column<std::set<std::string>>(row.text("volumes")),
          .ranks = row.small("ranks"),
          .job = row.text("gpu_job")};
}

}  // namespace

std::optional<WorkerRecord> find_worker(Database& database, WorkerId id) {
  Rows row = database.query("SELECT * FROM jq_worker WHERE id = :id", {{":id", id}});
  return row.next() ? std::optional(worker_of(row)) : std::nullopt;
}

std::vector<WorkerRecord> present_workers(Database& database) {
  std::vector<WorkerRecord> workers;
  Rows row = database.query(R"sql(
      SELECT * FROM jq_worker INDEXED BY jq_worker_by_state
      WHERE state IN ('live', 'draining') ORDER BY id)sql");
  while (row.next()) {
    workers.push_back(worker_of(row));
  }
  return workers;
}

std::vector<WorkerRecord> other_workers(Database& database, WorkerId except) {
  std::vector<WorkerRecord> workers = present_workers(database);
  std::erase_if(workers, [&](const WorkerRecord& other) { return other.id == except; });
  return workers;
}

std::vector<WorkerRecord> workers_reserving(Database& database, TaskId task) {
  std::vector<WorkerRecord> workers;
  for (Rows row =
           database.query("SELECT * FROM jq_worker WHERE reserved_for = :task", {{":task", task}});
       row.next();) {
    workers.push_back(worker_of(row));
  }
  return workers;
}

std::vector<WorkerRecord> ring_neighbours(Database& database, const WorkerRecord& worker,
                                          int count) {
  std::vector<WorkerRecord> workers;
  for (const WorkerId id : database.integers(R"sql(
           SELECT id FROM jq_worker INDEXED BY jq_worker_by_state
           WHERE state IN ('live', 'draining') AND id <> :id AND home = :home AND machine_id IS :machine
           ORDER BY id < :id, id LIMIT :count)sql",
                                             {{":id", worker.id},
                                              {":home", worker.home},
                                              {":machine", worker.machine},
                                              {":count", count}})) {
    workers.push_back(find_worker(database, id).value());
  }
  return workers;
}

Needs needs_of_class(Database& database, std::int64_t class_id) {
  Rows row = database.query("SELECT * FROM jq_class WHERE id = :id", {{":id", class_id}});
  if (!row.next()) {
    throw DamagedRowError("a record in the queue is damaged: a task's resource class is missing");
  }
  return needs_of(row);
}

std::optional<Needs> needs_unless_damaged(Database& database, std::int64_t class_id) {
  try {
    return needs_of_class(database, class_id);
  } catch (const DamagedRowError&) {
    return std::nullopt;
  }
}

std::vector<Allotment> allotments_of(Database& database, WorkerId worker) {
  std::vector<Allotment> allotments;
  Rows row = database.query(R"sql(
      SELECT r.task, t.priority, r.gpus, c.*
      FROM jq_run AS r JOIN jq_task AS t ON t.id = r.task JOIN jq_class AS c ON c.id = r.class
      WHERE r.worker = :worker AND r.outcome IS NULL)sql",
                            {{":worker", worker}});
  while (row.next()) {
    allotments.push_back({.place = {.priority = row.small("priority"), .task = row.integer("task")},
                          .needs = needs_of(row),
                          .gpus = split_ids(row.text("gpus"))});
  }
  return allotments;
}

RunId run_id_of(const Rows& row) {
  return {.task = row.integer("task"), .attempt = row.small("attempt"), .rank = row.small("rank")};
}

Program program_of(const Rows& task) {
  return {.command = from_column<std::vector<std::string>>(task.text("command")),
          .shell = task.flag("shell"),
          .job = task.text("job"),
          .params = task.text("params"),
          .image = task.text("image")};
}

RunPolicy policy_of(const Rows& task) {
  return {.retries = task.small("retries"),
          .backoff = task.duration("backoff_ms"),
          .timeout = task.maybe(&Rows::duration, "timeout_ms"),
          .grace = task.duration("grace_ms"),
          .stall = task.maybe(&Rows::duration, "stall_ms"),
          .preempts = task.flag("preempt"),
          .is_preemptible = task.flag("preemptible")};
}

Retention retention_of(const Rows& task) {
  Retention retention{.keep = task.maybe(&Rows::small, "keep")};
  if (!task.is_null("best_metric")) {
    retention.best = {.metric = task.text("best_metric"), .maximise = task.flag("best_is_max")};
  }
  return retention;
}

}  // namespace jobq::store
