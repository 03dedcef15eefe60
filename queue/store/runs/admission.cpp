#include "queue/store/runs/admission.hpp"

#include "base/errors.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/storage/volumes.hpp"
#include "queue/store/runs/checkpoints.hpp"

namespace jobq::store {

Admission admit(Store& store, std::optional<MachineId> machine) {
  if (!machine) {
    return {};
  }
  Rows row = store.database().query(R"sql(
      SELECT name, rented, transfer_limit FROM jq_machine AS m JOIN jq_pool ON name = pool
      WHERE m.id = :id AND destroyed_at_ms IS NULL)sql",
                                    {{":id", machine}});
  if (!row.next()) {
    throw UserError("no pool has a machine " + std::to_string(*machine) + "; see 'jq pool list'");
  }
  return {.machine = machine,
          .pool = row.text("name"),
          .is_rented = row.flag("rented"),
          .transfer_limit = row.maybe(&Rows::integer, "transfer_limit")};
}

bool speaks_for(Store& store, const Admission& admission, WorkerId worker) {
  return store.database().exists(
      "SELECT 1 FROM jq_worker WHERE id = :id AND home <> '' AND machine_id IS :machine",
      {{":id", worker}, {":machine", admission.machine}});
}

bool has_own_storage(Store& store, WorkerId worker) {
  return store.database().exists("SELECT 1 FROM jq_worker WHERE id = :id AND NOT shares_storage",
                                 {{":id", worker}});
}

bool holds_open_run(Store& store, const Admission& admission, const RunId& run) {
  const std::optional<WorkerId> worker = store.database().integer(
      R"sql(
      SELECT worker FROM jq_run
      WHERE task = :task AND attempt = :attempt AND rank = :rank AND outcome IS NULL)sql",
      run);
  return worker && speaks_for(store, admission, *worker);
}

bool may_read(Store& store, TaskId task, const std::string& path) {
  if (const std::optional<TaskId> owner = storage::task_of_output(path)) {
    return is_kin(store, task, *owner);
  }
  if (const std::optional<std::string> volume = storage::volume_of_path(path)) {
    return has_queue_volume(store, task, *volume);
  }
  return store.database().exists(R"sql(
      SELECT 1 FROM jq_task WHERE id = :task AND :path IN (upload, attachment)
      UNION ALL
      SELECT 1 FROM jq_pin JOIN jq_checkpoint ON id = checkpoint
      WHERE holder = :task AND path = :path)sql",
                                 {{":task", task}, {":path", path}});
}

bool has_queue_volume(Store& store, TaskId task, const std::string& name) {
  return store.database().exists(
      "SELECT 1 FROM jq_task AS t, json_each(queue_volumes) WHERE t.id = :task AND value = :name",
      {{":task", task}, {":name", name}});
}

bool is_kin(Store& store, TaskId task, TaskId other) {
  return task == other || store.database().exists(R"sql(
      SELECT 1 FROM jq_dependency WHERE task = :task AND depends_on = :other
      UNION ALL SELECT 1 FROM jq_task WHERE id = :other AND parent = :task
      UNION ALL SELECT 1 FROM jq_task AS t WHERE stand_in = :other AND (parent = :task OR EXISTS (
        SELECT 1 FROM jq_dependency WHERE task = :task AND depends_on = t.id)))sql",
                                                  {{":task", task}, {":other", other}});
}

bool has_only_children_of(Store& store, const std::string& group, TaskId parent) {
  return !store.database().exists(
      "SELECT 1 FROM jq_task WHERE group_name = :group AND parent IS NOT :parent",
      {{":group", group}, {":parent", parent}});
}

bool has_dealt_with(Store& store, MachineId machine, TaskId task) {
  return store.database().exists(R"sql(
      WITH takers (id) AS (
        SELECT :task
        UNION ALL SELECT parent FROM jq_task WHERE id = :task
        UNION ALL SELECT id FROM jq_task WHERE from_checkpoint = :task
        UNION ALL SELECT task FROM jq_dependency WHERE depends_on = :task)
      SELECT 1 FROM takers CROSS JOIN jq_run AS r ON r.task = takers.id
      CROSS JOIN jq_worker AS w ON w.id = r.worker WHERE machine_id = :machine)sql",
                                 {{":task", task}, {":machine", machine}});
}

protocol::Standing standing_of(Store& store, TaskId task) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  protocol::Standing standing{
      .task = task,
      .is_done = !db.exists("SELECT 1 FROM jq_task WHERE id = :id AND state <> 'succeeded'",
                            {{":id", task}})};
  for (Rows row = db.query(R"sql(
           SELECT t.attempt, checkpoints_offset
           FROM jq_task AS t JOIN jq_run AS r ON r.task = t.id AND r.attempt = t.attempt
           WHERE t.id = :id AND (state = 'running' OR reclaimable) ORDER BY rank)sql",
                           {{":id", task}});
       row.next();) {
    standing.open_attempt = row.small("attempt");
    standing.checkpoints_recorded.push_back(row.integer("checkpoints_offset"));
  }
  if (const std::optional<std::int64_t> latest = latest_checkpoint(db, task)) {
    standing.latest_checkpoint = checkpoint_path(db, *latest);
  }
  return standing;
}

}  // namespace jobq::store
