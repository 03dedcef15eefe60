#include "queue/store/runs/runs.hpp"

#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/next_state.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/runs/gang_ends.hpp"
#include "queue/store/runs/spawns.hpp"
#include "queue/store/runs/starts.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/ephemeral.hpp"
#include "queue/store/tasks/graph.hpp"

namespace jobq::store {
namespace {

struct RunningTask {
  RunPolicy policy;
  Setbacks setbacks;
  std::optional<int> skip_code;
  bool cancelling = false;
  /// Empty unless it was asked to go back in line.
  std::string requeue_reason;
  bool holding = false;
  bool gated = false;
  bool has_ranks = false;
  bool has_upload = false;
  bool is_light = false;
  WorkerId worker = 0;
  std::string result;
  /// Empty unless it is being stopped early.
  std::string stop_reason;
};

std::optional<RunningTask> load(Database& db, const RunId& run) {
  Rows row = db.query(R"sql(
      SELECT retries, backoff_ms, timeout_ms, grace_ms, failures, losses, cancelling, gate, skip_code,
             stall_ms, preempt, preemptible, requeue_reason, holding,
             upload IS NOT NULL AS has_upload, stop_reason,
             (SELECT cpus = 0 FROM jq_class WHERE id = r.class) AS is_light,
             worker, EXISTS (SELECT 1 FROM jq_gang WHERE task = :task) AS has_ranks,
             (SELECT result FROM jq_run
              WHERE task = :task AND attempt = :attempt AND rank = 0) AS result
      FROM jq_run AS r JOIN jq_task AS t ON t.id = r.task
      WHERE r.task = :task AND r.attempt = :attempt AND rank = :rank AND outcome IS NULL)sql",
                      run);
  if (!row.next()) {
    return std::nullopt;
  }
  return RunningTask{.policy = policy_of(row),
                     .setbacks = {.failures = row.small("failures"), .losses = row.small("losses")},
                     .skip_code = row.maybe(&Rows::small, "skip_code"),
                     .cancelling = row.flag("cancelling"),
                     .requeue_reason = row.text("requeue_reason"),
                     .holding = row.flag("holding"),
                     .gated = row.flag("gate"),
                     .has_ranks = row.flag("has_ranks"),
                     .has_upload = row.flag("has_upload"),
                     .is_light = row.flag("is_light"),
                     .worker = row.integer("worker"),
                     .result = row.text("result"),
                     .stop_reason = row.text("stop_reason")};
}

std::string requeue_reason(const RunId& run, const protocol::RunEnd& end, const NextState& next,
                           const RunPolicy& policy, std::int64_t children) {
  std::string reason =
      "attempt " + std::to_string(run.attempt) + " " + std::string(name_of(end.outcome)) + ": ";
  if (end.outcome == Outcome::spawned) {
    return reason + "it runs again when its " + std::to_string(children) +
           (children == 1 ? " child has ended" : " children have ended");
  }
  reason += first_line(end.error);
  if (end.outcome == Outcome::stopped || end.outcome == Outcome::lost) {
    return reason + "; no retry used";
  }
  return reason + "; retry " + std::to_string(next.setbacks.failures) + " of " +
         std::to_string(policy.retries) + " in " + format_duration(next.delay);
}

void requeue(Writer& writer, TaskId task, Millis delay, std::string_view error, bool holds) {
  writer.db.run(R"sql(
      UPDATE jq_task SET state = :state, not_before_ms = :not_before, error = :error
      WHERE id = :id AND state = 'running')sql",
                {{":not_before", delay > Millis(0) ? SqlValue(writer.now() + delay) : std::nullopt},
                 {":state", holds ? TaskState::held : TaskState::waiting},
                 {":error", null_if_empty(error)},
                 {":id", task}});
  advance(writer, task);
  writer.wake_workers = true;
  writer.wake_waiters = true;
}

/// If it exited with its skip code, makes a success of the attempt and returns its last words.
std::optional<std::string> take_skip(const RunningTask& task, protocol::RunEnd& end) {
  if (end.outcome != Outcome::failed || !task.skip_code || end.exit_code != task.skip_code) {
    return std::nullopt;
  }
  std::string reason = end.last_words.empty() ? first_line(end.error) : end.last_words;
  end.outcome = Outcome::succeeded;
  end.error.clear();
  return reason;
}

/// Its worker cannot tell why it was stopped.
protocol::RunEnd with_reason(const RunningTask& task, protocol::RunEnd end) {
  if (end.outcome == Outcome::stopped && !task.requeue_reason.empty()) {
    end.error = task.requeue_reason;
  }
  return end;
}

void end_attempt(Writer& writer, const RunId& run, const RunningTask& task, protocol::RunEnd end) {
  std::optional<std::string> skipped = take_skip(task, end);
  const Outcome outcome = end.outcome;
  if (outcome == Outcome::cancelled && !task.stop_reason.empty()) {
    skipped = task.stop_reason;
    end.outcome = Outcome::stopped;
  }
  const std::int64_t children = apply_to_children(writer, run, end);
  if (task.has_ranks) {
    disband(writer, run, end);
  } else {
    record_end(writer, run, end);
  }
  const NextState next =
      next_state_after(run, skipped ? outcome : end.outcome, task.setbacks, task.policy);
  writer.db.run(R"sql(
      UPDATE jq_task
      SET failures = :failures, losses = :losses, requeue_reason = NULL, holding = 0,
          result = coalesce(:result, iif(wake_steps IS NULL, NULL, result)),
          progress = CASE WHEN :succeeded AND progress IS NOT NULL THEN 1 ELSE progress END
      WHERE id = :id)sql",
                {{":failures", next.setbacks.failures},
                 {":losses", next.setbacks.losses},
                 {":result", null_if_empty(task.result)},
                 {":succeeded", next.state == TaskState::succeeded},
                 {":id", run.task}});
  drop_pins(writer, run.task);
  if (end.outcome == Outcome::spawned || end.outcome == Outcome::succeeded) {
    spend_children(writer, run.task, run.attempt - 1);
  }
  // One rank cannot speak for the others, unless all have succeeded.
  if (task.has_upload && has_ended(next.state) &&
      (end.outcome == Outcome::succeeded || (end.is_work_kept && !task.has_ranks))) {
    writer.trash(storage::Storage::work(run.task));
    writer.trash(storage::Storage::work(run.task) + storage::Storage::work_record_suffix);
  }
  writer.wake_workers |= task.gated || task.is_light;

  if (task.is_light && end.outcome == Outcome::spawned) {
    // It runs at every piece of news, and a record of each would bury what matters.
    writer.db.run(
        "DELETE FROM jq_run WHERE task = :task AND attempt < :attempt AND outcome = 'spawned'",
        run);
    requeue(writer, run.task, next.delay, end.error, task.holding);
  } else if (!has_ended(next.state)) {
    writer.note("requeued", requeue_reason(run, end, next, task.policy, children), run.task,
                task.worker);
    requeue(writer, run.task, next.delay, end.error, task.holding);
  } else if (skipped) {
    skip_unneeded(writer, run.task, *skipped);
  } else if (end.outcome == Outcome::lost) {
    end_task(
        writer, run.task, next.state,
        "lost " + std::to_string(most_losses) + " times in a row; the last time, " + end.error);
  } else {
    end_task(writer, run.task, next.state, end.error);
  }
}

/// Half a checkpoint may lie there, which was kept for as long as its worker could come back.
void trash_staging_of_lost_runs(Writer& writer, TaskId task, int attempt) {
  for (const std::int64_t rank : writer.db.integers(
           "SELECT rank FROM jq_run WHERE task = :task AND attempt = :attempt AND outcome = 'lost'",
           {{":task", task}, {":attempt", attempt}})) {
    writer.trash(storage::Storage::staging(
        {.task = task, .attempt = attempt, .rank = static_cast<int>(rank)}));
  }
}

/// Ranks cannot go on if they were about to start, if one has failed or is on another worker, or if
/// their parts or children are dropped with the attempt.
bool could_be_taken_up_again(Database& db, const RunId& run) {
  return !db.exists(R"sql(
      SELECT 1 FROM jq_gang JOIN jq_run USING (task, attempt)
      WHERE task = :task AND (
        NOT launched OR children IS NOT NULL OR verdict IS NOT NULL OR outcome <> 'succeeded'
        OR EXISTS (SELECT 1 FROM jq_part WHERE task = :task))
      UNION ALL
      SELECT 1 FROM jq_run WHERE task = :task AND attempt = :attempt
      GROUP BY task HAVING min(worker) <> max(worker))sql",
                    run);
}

}  // namespace

RunId open_runs(Writer& writer, TaskId task, std::span<const Seat> seats) {
  writer.db.run(R"sql(
      UPDATE OR FAIL jq_task
      SET state = 'running', attempt = attempt + 1, started_at_ms = coalesce(started_at_ms, :now),
          reclaimable = 0, result = iif(wake_steps IS NULL, NULL, result), error = NULL, has_news = 0
      WHERE id = :id AND state = 'ready')sql",
                {{":now", writer.now()}, {":id", task}});
  const std::optional<std::int64_t> attempt =
      writer.db.integer("SELECT attempt FROM jq_task WHERE id = :id", {{":id", task}});
  for (int rank = 0; const Seat& seat : seats) {
    writer.db.run(R"sql(
        INSERT INTO jq_run (
          task, attempt, rank, local_rank, worker, class, gpus, started_at_ms)
        VALUES (:task, :attempt, :rank, :local_rank, :worker,
                (SELECT class FROM jq_task WHERE id = :task), :gpus, :now))sql",
                  {{":task", task},
                   {":attempt", attempt},
                   {":rank", rank++},
                   {":local_rank", seat.local_rank},
                   {":worker", seat.worker},
                   {":gpus", null_if_empty(join_ids(seat.gpus))},
                   {":now", writer.now()}});
  }
  const RunId first{.task = task, .attempt = static_cast<int>(attempt.value())};
  if (first.attempt > 1) {
    trash_staging_of_lost_runs(writer, task, first.attempt - 1);
  }
  writer.wake_waiters = true;
  return first;
}

void close_run(Writer& writer, const RunId& run, protocol::RunEnd end) {
  const std::optional<RunningTask> task = load(writer.db, run);
  if (!task) {
    return;
  }
  if (task->cancelling) {
    // The user was told that it is cancelled, so its dependants must not run, however it ended.
    end.outcome = Outcome::cancelled;
    end.error.clear();
  }
  end = with_reason(*task, std::move(end));
  if (!task->has_ranks) {
    end_attempt(writer, run, *task, std::move(end));
  } else if (auto whole = close_rank(writer, run, std::move(end), task->cancelling)) {
    end_attempt(writer, run, *task, with_reason(*task, std::move(*whole)));
  }
}

void record_end(Writer& writer, const RunId& run, const protocol::RunEnd& end) {
  writer.db.run(R"sql(
      UPDATE OR FAIL jq_run
      SET outcome = :outcome, exit_code = :exit_code, signal = :signal, error = :error,
          finished_at_ms = :now
      WHERE task = :task AND attempt = :attempt AND rank = :rank)sql",
                run,
                {{":outcome", end.outcome},
                 {":exit_code", end.exit_code},
                 {":signal", end.signal},
                 {":error", null_if_empty(end.error)},
                 {":now", writer.now()}});
}

void give_up_runs_of(Writer& writer, WorkerId worker, const std::string& why) {
  const std::vector<OpenRun> open = open_runs_of(writer.db, worker);
  std::vector<TaskId> reclaimable;
  for (const OpenRun& run : open) {
    if (could_be_taken_up_again(writer.db, run.id)) {
      reclaimable.push_back(run.id.task);
    }
  }
  for (const OpenRun& run : open) {
    close_run(writer, run.id, {.outcome = Outcome::lost, .error = why});
  }
  for (const TaskId task : reclaimable) {
    writer.db.run("UPDATE jq_task SET reclaimable = 1 WHERE id = :id AND state = 'ready'",
                  {{":id", task}});
  }
}

bool reopen_run(Writer& writer, const RunId& run) {
  // There is one chance: a refusal drops the events that came with the request.
  const std::optional<std::int64_t> gate =
      writer.db.integer(R"sql(
      UPDATE jq_task SET reclaimable = 0
      WHERE id = :id AND attempt = :attempt AND state = 'ready' AND reclaimable AND EXISTS (
        SELECT 1 FROM jq_run
        WHERE task = :id AND attempt = :attempt AND rank = :rank AND outcome = 'lost')
      RETURNING gate)sql",
                        {{":id", run.task}, {":attempt", run.attempt}, {":rank", run.rank}});
  if (!gate || gate_room(writer.db, *gate).value_or(1) <= 0) {
    return false;
  }
  writer.db.run(R"sql(
      UPDATE jq_task
      SET state = 'running', losses = losses - 1, result = NULL, error = NULL
      WHERE id = :id)sql",
                {{":id", run.task}});
  writer.db.run(R"sql(
      UPDATE jq_run SET outcome = NULL, error = NULL, finished_at_ms = NULL, failed_at_ms = NULL
      WHERE task = :task AND attempt = :attempt AND outcome = 'lost')sql",
                run);
  pin_given_checkpoints(writer.db, run.task, inputs_of(writer.db, run.task));
  writer.db.run(R"sql(
      INSERT INTO jq_gang (task, attempt, launched)
      SELECT task, attempt, 1 FROM jq_run
      WHERE task = :task AND attempt = :attempt AND rank = 0 AND is_ready)sql",
                run);
  writer.note("reclaimed", "attempt " + std::to_string(run.attempt) + " is taken up again",
              run.task);
  writer.wake_waiters = true;
  return true;
}

void reopen_runs_of(Writer& writer, WorkerId worker) {
  std::vector<RunId> runs;
  for (Rows row = writer.db.query(R"sql(
           SELECT task, t.attempt, rank FROM jq_task AS t INDEXED BY jq_task_reclaimable
           JOIN jq_run AS r ON r.task = t.id AND r.attempt = t.attempt
           WHERE reclaimable AND worker = :worker)sql",
                                  {{":worker", worker}});
       row.next();) {
    runs.push_back(run_id_of(row));
  }
  for (const RunId& run : runs) {
    reopen_run(writer, run);
  }
}

std::vector<OpenRun> open_runs_of(Database& db, WorkerId worker) {
  std::vector<OpenRun> runs;
  Rows row = db.query(R"sql(
      SELECT r.task, r.attempt, rank, cancelling, g.task AS has_ranks, stop_at_ms,
             requeue_reason IS NOT NULL AND NOT cancelling AS requeues
      FROM jq_run AS r JOIN jq_task AS t ON t.id = r.task LEFT JOIN jq_gang AS g ON g.task = r.task
      WHERE worker = :worker AND outcome IS NULL)sql",
                      {{":worker", worker}});
  while (row.next()) {
    runs.push_back({.id = run_id_of(row),
                    .cancelling = row.flag("cancelling"),
                    .requeues = row.flag("requeues"),
                    .has_ranks = row.flag("has_ranks"),
                    .stop_at = row.maybe(&Rows::time, "stop_at_ms")});
  }
  return runs;
}

}  // namespace jobq::store
