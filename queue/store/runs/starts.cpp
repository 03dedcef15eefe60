#include "queue/store/runs/starts.hpp"

#include "queue/storage/storage.hpp"
#include "base/text.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"
#include "queue/store/shared_rows.hpp"

namespace jobq {
namespace {

/// Empty if `owner` has no checkpoint. With `is_pinned`, the one that was the latest when it was
/// pinned: ranks hear of their start at different times, and must all get the same.
std::string pin_latest(Database& db, TaskId holder, TaskId owner, bool is_pinned) {
  const std::optional<std::int64_t> checkpoint =
      is_pinned ? db.integer(R"sql(
          SELECT id FROM jq_pin JOIN jq_checkpoint ON id = checkpoint
          WHERE holder = :holder AND task = :owner)sql",
                             {{":holder", holder}, {":owner", owner}})
                : latest_checkpoint(db, owner);
  if (!checkpoint) {
    return "";
  }
  pin(db, holder, *checkpoint);
  return checkpoint_path(db, *checkpoint);
}

}  // namespace

Start describe_start(Database& db, const RunId& run) {
  Rows row = db.query(R"sql(
      SELECT t.name, command, shell, job, params, cwd, cwd_was_given, upload,
             environment, extra_environment,
             retries, backoff_ms, timeout_ms, grace_ms, from_checkpoint,
             r.class, r.gpus, r.started_at_ms, checkpoints_offset,
             EXISTS (SELECT 1 FROM jq_gang WHERE task = :task) AS is_pinned,
             environment <> 0 AND (
               w.home = '' OR (SELECT shared_home FROM jq_pool WHERE name = w.pool)) AS is_at_home
      FROM jq_run AS r JOIN jq_task AS t ON t.id = r.task JOIN jq_worker AS w ON w.id = r.worker
      WHERE r.task = :task AND r.attempt = :attempt AND r.rank = :rank)sql",
                      {{":task", run.task}, {":attempt", run.attempt}, {":rank", run.rank}});
  row.next();
  const bool is_at_home = row.flag("is_at_home");
  const bool is_pinned = row.flag("is_pinned");
  Start start{.id = run,
              .name = row.text("name"),
              .program = program_of(row),
              .cwd = is_at_home || row.flag("cwd_was_given") ? row.text("cwd") : "",
              .upload = row.text("upload"),
              .extra_environment = load_environment(db, row.integer("extra_environment")),
              .needs = needs_of_class(db, row.integer("class")),
              .gpus = split_ids(row.text("gpus")),
              .policy = policy_of(row),
              .checkpoint = pin_latest(db, run.task, run.task, is_pinned),
              .inputs = inputs_of(db, run.task),
              .claimed_at = row.time("started_at_ms"),
              .checkpoints_recorded = row.integer("checkpoints_offset")};
  if (is_at_home) {
    start.environment = load_environment(db, row.integer("environment"));
  }
  if (start.checkpoint.empty() && !row.is_null("from_checkpoint")) {
    start.checkpoint = pin_latest(db, run.task, row.integer("from_checkpoint"), is_pinned);
  }
  for (Input& input : start.inputs) {
    input.checkpoint = pin_latest(db, run.task, input.id, is_pinned);
  }
  return start;
}

std::vector<Input> inputs_of(Database& db, TaskId task) {
  std::vector<Input> inputs;
  Rows row = db.query(R"sql(
      SELECT id, name, job, state, params, result, error, min(kind) AS kind
      FROM jq_dependency JOIN jq_task ON id = depends_on WHERE task = :id GROUP BY depends_on
      UNION ALL
      SELECT id, name, job, state, params, result, error, 'child' FROM jq_task
      WHERE parent = :id AND spent = 0
        AND parent_attempt > (SELECT fresh_after FROM jq_task WHERE id = :id))sql",
                      {{":id", task}});
  while (row.next()) {
    inputs.push_back({.id = row.integer("id"),
                      .name = row.text("name"),
                      .job = row.text("job"),
                      .state = row.named<TaskState>("state"),
                      .kind = row.text("kind"),
                      .params = row.text("params"),
                      .result = row.text("result"),
                      .output = Storage::output(row.integer("id")),
                      .error = first_line(row.text("error"))});
  }
  return inputs;
}

}  // namespace jobq
