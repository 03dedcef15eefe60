#include "queue/store/tasks/task_inserter.hpp"

#include "base/errors.hpp"
#include "queue/model/account_keys.hpp"
#include "queue/model/preload.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/task_data.hpp"

namespace jobq::store {
namespace {

void refuse_options_of_children(const TaskSpec& spec) {
  if (spec.ephemeral) {
    throw UsageError("only a child can be ephemeral; leave that out, or give it in a 'spawn'");
  }
  if (spec.retry_with_parent != WithParent::never) {
    throw UsageError("only a child has a parent to be retried with; give that in a 'spawn'");
  }
}

}  // namespace

TaskInserter::TaskInserter(Writer& writer, const Origin& origin)
    : writer_(writer),
      environment_(origin.is_foreign
                       ? 0
                       : environment_id(writer.db, without_account_keys(origin.environment))),
      cwd_(origin.cwd),
      git_(origin.git) {
  if (!origin.umask.empty()) {
    extra_environment_["JQ_UMASK"] = origin.umask;
  }
}

TaskInserter::TaskInserter(Writer& writer, const RunId& parent) : writer_(writer), parent_(parent) {
  Rows row = writer.db.query(R"sql(
      SELECT environment, extra_environment, image, cwd, cwd_was_given, upload, git_commit, git_dirty,
             pool, priority, iif(cpus = 0, attachment, NULL) AS attachment
      FROM jq_task AS t JOIN jq_class AS c ON c.id = t.class WHERE t.id = :id)sql",
                             {{":id", parent.task}});
  row.next();
  environment_ = row.integer("environment");
  extra_environment_ = load_environment(writer.db, row.integer("extra_environment"));
  extra_environment_.erase(preload_variable);  // It belongs to the parent's command.
  image_ = row.text("image");
  cwd_ = row.text("cwd");
  cwd_was_given_ = row.flag("cwd_was_given");
  upload_ = row.text("upload");
  attachment_ = row.text("attachment");
  data_ = data_of(writer.db, parent.task);
  pool_ = row.text("pool");
  priority_ = row.small("priority");
  if (!row.is_null("git_commit")) {
    git_ = {.commit = row.text("git_commit"), .dirty = row.flag("git_dirty")};
  }
}

/// A parent's commands are written for its image.
const std::string& TaskInserter::image_of(const Program& program) const {
  return program.image.empty() && program.job.empty() ? image_ : program.image;
}

void TaskInserter::look_up_shared_rows(const TaskSpec& spec) {
  if (shared_ && shared_->needs == spec.needs && shared_->job == spec.program.job &&
      shared_->image == spec.program.image && shared_->env == spec.env &&
      shared_->group == spec.group && shared_->limit == spec.limit &&
      shared_->upload == spec.upload && shared_->attachment == spec.attachment) {
    return;
  }
  // Prune takes an upload away under the same lock, so it cannot go between here and the commit.
  for (const std::string& snapshot : {spec.upload, spec.attachment}) {
    if (!snapshot.empty() && !fs::exists(writer_.store().storage().resolve(snapshot))) {
      throw UsageError("the upload was pruned just as it was being reused; enqueue again");
    }
  }
  if (spec.limit) {
    set_group_limit(writer_, spec.group, *spec.limit);
  }
  Needs needs = spec.needs;
  if (needs.pool.empty()) {
    needs.pool = pool_;
  }
  Environment extra = spec.env;
  extra.insert(extra_environment_.begin(), extra_environment_.end());
  shared_ = {.needs = spec.needs,
             .job = spec.program.job,
             .image = spec.program.image,
             .env = spec.env,
             .group = spec.group,
             .limit = spec.limit,
             .upload = spec.upload,
             .attachment = spec.attachment,
             .class_id = class_id(writer_.db, needs,
                                  {.job = spec.program.job, .image = image_of(spec.program)}),
             .extra_environment_id = extra_environment_id(writer_.db, extra),
             .gate_id = spec.group.empty() ? 0 : gate_id(writer_.db, spec.group)};
}

TaskId TaskInserter::insert(const TaskSpec& spec, bool has_dependencies) {
  if (!parent_) {
    refuse_options_of_children(spec);
  }
  const bool follows_parent = spec.retry_with_parent != WithParent::never;
  look_up_shared_rows(spec);
  const bool is_delayed = spec.delay > Millis(0);
  TaskState state = has_dependencies || is_delayed ? TaskState::waiting : TaskState::ready;
  if (spec.hold) {
    state = TaskState::held;
  }
  const bool runs_like_its_origin = spec.cwd.empty() && spec.upload.empty();
  const Program& program = spec.program;
  const std::optional<Objective>& best = spec.retention.best;
  // A child's upload comes from its parent's copy, if that has one, and a copy is no repository.
  const std::optional<GitState>& git =
      spec.upload.empty() || !upload_.empty() ? git_ : spec.upload_git;
  const SqlValue null = std::nullopt;

  // An error undoes the whole batch, so FAIL spares SQLite a journal for undoing this row alone.
  writer_.db.run(
      R"sql(
      INSERT OR FAIL INTO jq_task (
        state, class, gate, priority, not_before_ms, created_at_ms, stall_ms, preempt, preemptible,
        retries, backoff_ms, timeout_ms, grace_ms, keep, best_metric, best_is_max, from_checkpoint,
        deadline_ms, due_at_ms, parent, parent_attempt, ephemeral, name, group_name, key, tags,
        image, environment, extra_environment, cwd, cwd_was_given, upload, git_commit, git_dirty,
        retry_with_parent, skip_code, shell, job, command, params, attachment, queue_volumes)
      VALUES (
        :state, :class, :gate, :priority, :not_before, :now, :stall, :preempt, :preemptible,
        :retries, :backoff, :timeout, :grace, :keep, :best_metric, :best_is_max, :from_checkpoint,
        :deadline, :now + :deadline, :parent, :parent_attempt, :ephemeral, :name, :group, :key, :tags,
        :image, :environment, :extra_environment, :cwd, :cwd_was_given, :upload, :git_commit,
        :git_dirty,
        :retry_with_parent, :skip_code, :shell, :job, :command, :params, :attachment,
        :queue_volumes))sql",
      {{":state", state},
       {":class", shared_->class_id},
       {":gate", shared_->gate_id},
       {":priority", spec.priority.value_or(priority_)},
       {":not_before", is_delayed ? SqlValue(writer_.now() + spec.delay) : null},
       {":now", writer_.now()},
       {":retries", spec.policy.retries},
       {":backoff", spec.policy.backoff},
       {":timeout", spec.policy.timeout},
       {":grace", spec.policy.grace},
       {":stall", spec.policy.stall},
       {":preempt", spec.policy.preempts},
       {":preemptible", spec.policy.is_preemptible},
       {":keep", spec.retention.keep},
       {":best_metric", best ? SqlValue(best->metric) : null},
       {":best_is_max", best ? SqlValue(best->maximise) : null},
       {":from_checkpoint", spec.from_checkpoint},
       {":deadline", spec.deadline},
       {":ephemeral", spec.ephemeral},
       {":retry_with_parent", follows_parent ? SqlValue(spec.retry_with_parent) : null},
       {":skip_code", spec.skip_code},
       {":parent", parent_ ? SqlValue(parent_->task) : null},
       {":parent_attempt", parent_ ? SqlValue(parent_->attempt) : null},
       {":name", null_if_empty(spec.name)},
       {":group", null_if_empty(spec.group)},
       {":key", null_if_empty(spec.key)},
       {":tags", spec.tags.empty() ? null : SqlValue(to_column(spec.tags))},
       {":image", null_if_empty(image_of(program))},
       {":environment", environment_},
       {":extra_environment", shared_->extra_environment_id},
       {":cwd", spec.cwd.empty() ? cwd_ : spec.cwd},
       {":cwd_was_given", cwd_was_given_ || !spec.cwd.empty()},
       {":upload", null_if_empty(runs_like_its_origin ? upload_ : spec.upload)},
       {":git_commit", git ? SqlValue(git->commit) : null},
       {":git_dirty", git ? SqlValue(git->dirty) : null},
       {":shell", program.shell},
       {":job", null_if_empty(program.job)},
       {":command", program.job.empty() ? SqlValue(to_column(program.command)) : null},
       {":params", program.params},
       {":queue_volumes",
        spec.queue_volumes.empty() ? null : SqlValue(to_column(spec.queue_volumes))},
       {":attachment", null_if_empty(parent_ ? attachment_ : spec.attachment)}});
  const TaskId id = writer_.db.last_id();

  if (const DataSets data = with_parents_data(spec, data_); !data.empty()) {
    save_data(writer_.db, id, data);
  }
  if (parent_) {
    writer_.db.run("UPDATE jq_task SET live_children = live_children + 1 WHERE id = :id",
                   {{":id", parent_->task}});
  }
  writer_.wake_workers = true;
  return id;
}

}  // namespace jobq::store
