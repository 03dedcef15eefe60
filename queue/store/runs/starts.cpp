#include "queue/store/runs/starts.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "queue/model/data_sets.hpp"
#include "queue/storage/storage.hpp"
#include "queue/storage/storage_names.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/children.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::store {
namespace {

/// False if `owner` has no checkpoint.
bool pin_latest(Database& db, TaskId holder, TaskId owner) {
  const std::optional<std::int64_t> checkpoint = latest_checkpoint(db, owner);
  if (checkpoint) {
    pin(db, holder, *checkpoint);
  }
  return checkpoint.has_value();
}

/// By the task that each belongs to.
std::map<TaskId, std::string> pinned_paths(Database& db, TaskId holder) {
  std::map<TaskId, std::string> paths;
  for (Rows row = db.query(R"sql(
           SELECT task, path FROM jq_pin JOIN jq_checkpoint ON id = checkpoint
           WHERE holder = :holder ORDER BY checkpoint)sql",
                           {{":holder", holder}});
       row.next();) {
    paths[row.integer("task")] = row.text("path");
  }
  return paths;
}

/// Its folder and its snapshots are for its children.
void leave_out_files(protocol::Start& start) {
  start.cwd.clear();
  start.upload.clear();
  start.attachment.clear();
  start.data.clear();
  for (Input& input : start.inputs) {
    input.output.clear();
    input.checkpoint.clear();
  }
}

}  // namespace

void pin_given_checkpoints(Database& db, TaskId task, const std::vector<Input>& inputs) {
  const std::optional<TaskId> seed =
      db.integer("SELECT from_checkpoint FROM jq_task WHERE id = :id", {{":id", task}});
  if (!pin_latest(db, task, task) && seed) {
    pin_latest(db, task, owner_of_files(db, *seed));
  }
  for (const Input& input : inputs) {
    if (const std::optional<TaskId> owner = storage::task_of_output(input.output)) {
      pin_latest(db, task, *owner);
    }
  }
}

protocol::Start describe_start(Database& db, const RunId& run) {
  Rows row = db.query("SELECT command, shell, job, params, image FROM jq_task WHERE id = :task",
                      {{":task", run.task}});
  row.next();
  return describe_start(db, run, program_of(row), inputs_of(db, run.task));
}

protocol::Start describe_start(Database& db, const RunId& run, Program program,
                               std::vector<Input> inputs) {
  Rows row = db.query(R"sql(
      SELECT t.name, cwd, cwd_was_given, upload, attachment, environment, extra_environment,
             retries, backoff_ms, timeout_ms, grace_ms, from_checkpoint, fresh_after,
             stall_ms, preempt, preemptible, keep, best_metric, best_is_max, data, parameter_data,
             r.class, r.gpus, r.started_at_ms, checkpoints_offset, queue_volumes, w.volumes,
             was_rented AND (SELECT rented FROM jq_pool WHERE name = w.pool) IS NOT 1 AS has_come_home,
             (SELECT wake_steps <> '[]' FROM jq_task WHERE id = t.parent) AS is_watched,
             iif(wake_steps IS NULL, NULL,
                 json_object('metric', wake_metric, 'steps', json(wake_steps))) AS wake,
             environment <> 0 AND (
               w.home = '' OR (SELECT shared_home FROM jq_pool WHERE name = w.pool)) AS is_at_home
      FROM jq_run AS r JOIN jq_task AS t ON t.id = r.task JOIN jq_worker AS w ON w.id = r.worker
      WHERE r.task = :task AND r.attempt = :attempt AND r.rank = :rank)sql",
                      run);
  row.next();
  const bool is_at_home = row.flag("is_at_home");
  std::map<TaskId, std::string> pinned = pinned_paths(db, run.task);
  protocol::Start start{
      .id = run,
      .name = row.text("name"),
      .program = std::move(program),
      .cwd = is_at_home || row.flag("cwd_was_given") ? row.text("cwd") : "",
      .upload = row.text("upload"),
      .extra_environment = load_environment(db, row.integer("extra_environment")),
      .needs = needs_of_class(db, row.integer("class")),
      .gpus = split_ids(row.text("gpus")),
      .policy = policy_of(row),
      .checkpoint = pinned[run.task],
      .inputs = std::move(inputs),
      .claimed_at = row.time("started_at_ms"),
      .checkpoints_recorded = row.integer("checkpoints_offset"),
      .attachment = row.text("attachment"),
      .queue_volumes = from_column<std::set<std::string>>(row.text("queue_volumes")),
      .fresh_after = row.small("fresh_after"),
      .is_watched = row.flag("is_watched")};
  start.retention = retention_of(row);
  start.data = data_of(row);
  std::erase_if(start.data,
                [](const auto& entry) { return from_name<Inheritance>(entry.second).has_value(); });
  if (!start.queue_volumes.empty()) {
    // Those that the worker offers are used in place.
    std::ranges::set_intersection(start.queue_volumes,
                                  from_column<std::set<std::string>>(row.text("volumes")),
                                  std::inserter(start.needs.volumes, start.needs.volumes.end()));
  }
  if (row.flag("has_come_home")) {
    start.extra_environment["JQ_WAS_RENTED"] = "1";
  }
  if (!row.is_null("wake")) {
    start.extra_environment["JQ_WAKE"] = row.text("wake");
  }
  if (is_at_home) {
    start.environment = load_environment(db, row.integer("environment"));
  }
  if (start.checkpoint.empty() && !row.is_null("from_checkpoint")) {
    start.checkpoint = pinned[owner_of_files(db, row.integer("from_checkpoint"))];
  }
  for (Input& input : start.inputs) {
    if (const std::optional<TaskId> owner = storage::task_of_output(input.output)) {
      input.checkpoint = pinned[*owner];
    }
  }
  if (start.needs.is_light()) {
    leave_out_files(start);
  }
  return start;
}

std::vector<Input> inputs_of(Database& db, TaskId task) {
  const std::optional<Wake> wake = wake_of(db, task);
  std::vector<Input> inputs;
  Rows row = db.query(R"sql(
      SELECT t.id, t.name, t.state, t.result, t.error, t.was_rented, t.files_pruned, kind,
             owner.id AS owner, owner.job, owner.params
      FROM (SELECT depends_on AS id, min(kind) AS kind FROM jq_dependency
            WHERE task = :id GROUP BY depends_on
            UNION ALL
            SELECT id, 'child' FROM jq_task
            WHERE :with_children AND parent = :id AND spent = 0
              AND parent_attempt > (SELECT fresh_after FROM jq_task WHERE id = :id))
      CROSS JOIN jq_task AS t USING (id)
      CROSS JOIN jq_task AS owner
        ON owner.id = coalesce((SELECT id FROM jq_task WHERE id = t.stand_in), t.id))sql",
                      {{":id", task}, {":with_children", !wake}});
  while (row.next()) {
    inputs.push_back(
        {.id = row.integer("id"),
         .name = row.text("name"),
         .job = row.text("job"),
         .state = row.named<TaskState>("state"),
         .kind = row.text("kind"),
         .params = row.text("params"),
         .result = row.text("result"),
         .output = row.flag("files_pruned") ? "" : storage::Storage::output(row.integer("owner")),
         .error = first_line(row.text("error")),
         .was_rented = row.flag("was_rented")});
  }
  if (wake) {
    std::ranges::move(watched_children(db, task, *wake), std::back_inserter(inputs));
  }
  return inputs;
}

}  // namespace jobq::store
