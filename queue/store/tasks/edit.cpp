#include "base/errors.hpp"
#include "queue/model/placeholders.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/gangs.hpp"
#include "queue/store/runs/retention.hpp"
#include "queue/store/runs/starts.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/cancel.hpp"
#include "queue/store/tasks/changes.hpp"
#include "queue/store/tasks/children.hpp"
#include "queue/store/tasks/control.hpp"
#include "queue/store/tasks/graph.hpp"
#include "queue/store/tasks/retry.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::store {
namespace {

TaskSettings load_settings(Database& db, TaskId task) {
  Rows row = db.query("SELECT * FROM jq_task WHERE id = :id", {{":id", task}});
  row.next();
  return {.program = program_of(row),
          .name = row.text("name"),
          .tags = from_column<Labels>(row.text("tags")),
          .cwd = row.text("cwd"),
          .data = data_of(row),
          .env = load_environment(db, row.integer("extra_environment")),
          .from_checkpoint = row.maybe(&Rows::integer, "from_checkpoint"),
          .priority = row.small("priority"),
          .needs = needs_of_class(db, row.integer("class")),
          .policy = policy_of(row),
          .retention = retention_of(row)};
}

void save_settings(Writer& writer, TaskId task, const TaskSettings& settings) {
  const Program& program = settings.program;
  const std::optional<Objective>& best = settings.retention.best;
  const SqlValue null = std::nullopt;
  writer.db.run(R"sql(
      UPDATE jq_task
      SET shell = :shell, job = :job, command = :command, params = :params, name = :name,
          image = :image,
          tags = :tags, cwd = :cwd, cwd_was_given = cwd_was_given OR cwd <> :cwd,
          extra_environment = :extra_environment, priority = :priority,
          class = :class, retries = :retries, backoff_ms = :backoff, timeout_ms = :timeout,
          grace_ms = :grace, keep = :keep, best_metric = :best_metric, best_is_max = :best_is_max,
          stall_ms = :stall, preempt = :preempt, preemptible = :preemptible, reclaimable = 0
      WHERE id = :id)sql",
                {{":shell", program.shell},
                 {":job", null_if_empty(program.job)},
                 {":command", program.job.empty() ? SqlValue(to_column(program.command)) : null},
                 {":params", program.params},
                 {":image", null_if_empty(program.image)},
                 {":name", null_if_empty(settings.name)},
                 {":tags", settings.tags.empty() ? null : SqlValue(to_column(settings.tags))},
                 {":cwd", settings.cwd},
                 {":extra_environment", extra_environment_id(writer.db, settings.env)},
                 {":priority", settings.priority},
                 {":class", class_id(writer.db, settings.needs, program)},
                 {":retries", settings.policy.retries},
                 {":backoff", settings.policy.backoff},
                 {":timeout", settings.policy.timeout},
                 {":grace", settings.policy.grace},
                 {":stall", settings.policy.stall},
                 {":preempt", settings.policy.preempts},
                 {":preemptible", settings.policy.is_preemptible},
                 {":keep", settings.retention.keep},
                 {":best_metric", best ? SqlValue(best->metric) : null},
                 {":best_is_max", best ? SqlValue(best->maximise) : null},
                 {":id", task}});
}

void set_delay(Writer& writer, TaskId task, Millis delay) {
  hold_back(writer, task);
  if (writer.db.run(
          R"sql(
      UPDATE jq_task SET not_before_ms = :not_before
      WHERE id = :id AND state IN ('held', 'waiting'))sql",
          {{":not_before", delay > Millis(0) ? SqlValue(writer.now() + delay) : std::nullopt},
           {":id", task}}) == 0) {
    throw UsageError("cannot delay task " + std::to_string(task) +
                     ": it is running or has ended; select only tasks that wait");
  }
  advance(writer, task);
}

void set_limit(Writer& writer, TaskId task, int limit) {
  const std::string group =
      writer.db.texts("SELECT group_name FROM jq_task WHERE id = :id", {{":id", task}}).at(0);
  if (group.empty()) {
    throw UsageError("cannot set a limit: task " + std::to_string(task) + " is in no group");
  }
  set_group_limit(writer, group, limit);
}

/// A parent that is woken by its children decides from its parameters what is left to do.
void have_it_decide_again(Writer& writer, TaskId task) {
  if (wake_of(writer.db, task) &&
      writer.db.exists("SELECT 1 FROM jq_task WHERE id = :id AND state = 'succeeded'",
                       {{":id", task}})) {
    run_again(writer, task);
    writer.note("requeued", "by jq edit", task);
  }
  wake(writer, task);
}

std::string describe_edit(const TaskSettings& before, const TaskSettings& after) {
  std::string parts;
  const auto list = [&parts](bool changed, const char* part) {
    if (changed) {
      parts.append(parts.empty() ? "" : ", ").append(part);
    }
  };
  const std::string command = "command (it was " + to_column(before.program.command) + ")";
  list(before.program.command != after.program.command, command.c_str());
  const std::string parameters = "parameters (they were " + before.program.params + ")";
  list(before.program.params != after.program.params, parameters.c_str());
  const std::string image =
      "image (it was " + (before.program.image.empty() ? "none" : before.program.image) + ")";
  list(before.program.image != after.program.image, image.c_str());
  list(before.name != after.name || before.tags != after.tags, "name or tags");
  list(before.cwd != after.cwd || before.env != after.env, "folder or environment");
  list(before.priority != after.priority, "priority");
  list(after.delay.has_value(), "delay");
  list(after.limit.has_value(), "group limit");
  list(before.needs != after.needs, "resources");
  list(before.policy != after.policy, "retries, time limits or pre-emption");
  list(before.retention != after.retention, "checkpoint retention");
  return "by jq edit: " + parts;
}

void edit_task(Writer& writer, TaskId task, const Edit& edit) {
  const TaskSettings before = load_settings(writer.db, task);
  TaskSettings after = before;
  edit(task, after);
  if (after == before) {
    return;
  }
  for (const std::string& name : input_names_used(after.program)) {
    try {
      find_input(inputs_of(writer.db, task), name);
    } catch (const UserError& error) {
      throw UsageError("task " + std::to_string(task) + ": " + error.what());
    }
  }
  // Ranks that have yet to hear of their start must not get another program than the rest.
  call_off_gang(writer, task, "the task was edited before it had started");
  save_settings(writer, task, after);
  save_data(writer.db, task, after.data);
  if (after.delay) {
    set_delay(writer, task, *after.delay);
  }
  if (after.limit) {
    set_limit(writer, task, *after.limit);
  }
  if (after.retention != before.retention) {
    apply_retention_anew(writer, task);
  }
  writer.note("edited", describe_edit(before, after), task);
  if (after.program != before.program) {
    have_it_decide_again(writer, task);
  }
}

/// Those that have not ended, or that a retry of the parent would run again.
std::vector<TaskId> open_children_if_light(Database& db, TaskId parent) {
  return db.integers(R"sql(
      SELECT child.id FROM jq_task AS t CROSS JOIN jq_class AS c ON c.id = t.class
      CROSS JOIN jq_task AS child ON child.parent = t.id
      WHERE t.id = :id AND cpus = 0 AND child.parent_attempt > t.fresh_after
        AND +child.state <> 'succeeded' AND coalesce(child.stop_reason, :with_parent) = :with_parent)sql",
                     {{":id", parent}, {":with_parent", stopped_with_parent}});
}

}  // namespace

Changes edit_tasks(Store& store, const Selection& selection, const Edit& edit,
                   const Edit& edit_child) {
  Writer writer(store);
  Changes changes = sort_selection(writer.db, selection, [&](TaskId task, TaskState state) {
    const bool is_final = state == TaskState::succeeded && !wake_of(writer.db, task);
    return is_final ? "it has succeeded; enqueue a new task" : "";
  });
  for (const TaskId task : changes.changed) {
    edit_task(writer, task, edit);
    if (edit_child) {
      for (const TaskId child : open_children_if_light(writer.db, task)) {
        edit_task(writer, child, edit_child);
      }
    }
  }
  writer.wake_workers = true;
  writer.commit();
  empty_trash(store);
  return changes;
}

}  // namespace jobq::store
