#include "queue/store/runs/probes.hpp"

#include <format>

#include "base/processes.hpp"
#include "base/units.hpp"
#include "queue/store/records.hpp"

namespace jobq::store {
namespace {

using namespace std::chrono_literals;

/// Several heartbeats. A probe that its worker has not fetched by then is given up.
constexpr Millis time_to_fetch = 20s;
/// Beyond its duration.
constexpr Millis time_to_answer = 2 * time_to_fetch + probe_patience;

constexpr Millis time_kept = 24h;
constexpr int most_kept = 32;
/// An answer stays this long in any case, for whoever asked.
constexpr Millis time_to_read = 1min;

/// Returns its current attempt.
int require_running(Database& db, TaskId task) {
  Rows row = db.query("SELECT state, attempt FROM jq_task WHERE id = :id", {{":id", task}});
  if (!row.next()) {
    throw UsageError(std::format("there is no task {}; see 'jq list'", task));
  }
  const auto state = row.named<TaskState>("state");
  if (state != TaskState::running) {
    throw UserError(std::format(
        "task {0} is not running: its state is {1}; see 'jq {2} {0}'{3}", task, name_of(state),
        has_ended(state) ? "logs" : "why",
        has_ended(state) ? ", or run it again with 'jq retry'" : ", and ask again once it runs"));
  }
  return row.small("attempt");
}

WorkerId worker_of(Database& db, const RunId& run) {
  Rows row = db.query(R"sql(
      SELECT rank, worker, outcome FROM jq_run WHERE task = :task AND attempt = :attempt
      ORDER BY rank = :rank DESC, rank DESC LIMIT 1)sql",
                      run);
  row.next();
  if (row.small("rank") != run.rank) {
    throw UsageError(std::format("task {} has no rank {}; its highest is {}", run.task, run.rank,
                                 row.small("rank")));
  }
  if (!row.is_null("outcome")) {
    throw UserError(std::format(
        "rank {1} of task {0} has ended; 'jq show {0}' lists those that run", run.task, run.rank));
  }
  return row.integer("worker");
}

void clear_old_probes(Writer& writer) {
  writer.db.run(R"sql(
      DELETE FROM jq_probe
      WHERE asked_at_ms < :now - :time_kept
         OR coalesce(answered_at_ms, asked_at_ms + duration_ms + :time_to_answer)
              < :now - :time_to_read
            AND id <= (SELECT max(id) FROM jq_probe) - :most_kept)sql",
                {{":now", writer.now()},
                 {":time_kept", time_kept},
                 {":time_to_answer", time_to_answer},
                 {":time_to_read", time_to_read},
                 {":most_kept", most_kept}});
}

/// Why an answer can no longer be expected; empty while it can.
std::string why_hopeless(Store& store, const Rows& probe, const ProbeStatus& status) {
  const TaskId task = status.run.task;
  const Millis waited = store.clock().now() - status.asked_at;
  const std::optional<WorkerRecord> worker = find_worker(store.database(), probe.integer("worker"));
  if (!worker || worker->state == WorkerState::lost || worker->state == WorkerState::stopped ||
      is_known_dead(worker->process)) {
    return std::format(
        "the worker of task {} has gone; see 'jq workers', and ask again once the "
        "task runs on another",
        task);
  }
  if (probe.flag("taken")) {
    if (waited <= status.duration + time_to_answer) {
      return "";
    }
  } else if (!probe.is_null("outcome")) {
    return std::format("task {0} ended before its worker could look; see 'jq logs {0}'", task);
  } else if (waited <= time_to_fetch) {
    return "";
  } else if (probe.is_null("pid") && worker->seen_at > status.asked_at) {
    return std::format(
        "task {0} has no process yet, as it waits for its files or its other ranks; "
        "ask again once 'jq show {0}' gives a pid",
        task);
  }
  return std::format(
      "worker {} did not answer, and was last heard {} ago; see 'jq workers', and "
      "check that its host is up and connected",
      worker->name, format_duration(store.clock().now() - worker->seen_at));
}

}  // namespace

ProbeId ask_probe(Store& store, const ProbeQuestion& question) {
  const bool is_flame = question.kind == ProbeKind::flame;
  const Millis duration = is_flame ? question.duration : 0ms;
  if (is_flame && (duration < shortest_flame_duration || duration > longest_flame_duration)) {
    throw UsageError(std::format("a flame graph takes from 1s to 5m to record, not {}",
                                 format_duration(duration)));
  }
  Writer writer(store);
  const RunId run{.task = question.task,
                  .attempt = require_running(writer.db, question.task),
                  .rank = question.rank};
  const Bindings probe = {{":worker", worker_of(writer.db, run)},
                          {":kind", question.kind},
                          {":duration", duration},
                          {":now", writer.now()}};
  // So that reloading a page again and again does not slow the task.
  if (const std::optional<ProbeId> open = writer.db.integer(R"sql(
          SELECT id FROM jq_probe
          WHERE worker = :worker AND answered_at_ms IS NULL AND task = :task AND attempt = :attempt
            AND rank = :rank AND kind = :kind AND duration_ms = :duration
            AND asked_at_ms > :now - :duration - 5000)sql",
                                                            run, probe)) {
    return *open;
  }
  writer.db.run(R"sql(
      INSERT INTO jq_probe (task, attempt, rank, worker, kind, duration_ms, asked_at_ms)
      VALUES (:task, :attempt, :rank, :worker, :kind, :duration, :now))sql",
                run, probe);
  const ProbeId id = writer.db.last_id();
  clear_old_probes(writer);
  writer.wake_workers = true;
  writer.commit();
  return id;
}

int rank_of_local(Store& store, TaskId task, int local_rank) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  Rows row = db.query(
      R"sql(
      SELECT rank, local_rank FROM jq_run WHERE task = :task AND attempt = :attempt
      ORDER BY local_rank = :local DESC, local_rank DESC, rank LIMIT 1)sql",
      {{":task", task}, {":attempt", require_running(db, task)}, {":local", local_rank}});
  row.next();
  if (row.small("local_rank") != local_rank) {
    throw UsageError(std::format("task {} has no local rank {}; its highest is {}", task,
                                 local_rank, row.small("local_rank")));
  }
  return row.small("rank");
}

ProbeStatus poll_probe(Store& store, ProbeId id) {
  Rows row = store.database().query(R"sql(
      SELECT p.*, outcome, r.pid, host
      FROM jq_probe AS p JOIN jq_run AS r USING (task, attempt, rank)
      LEFT JOIN jq_worker AS w ON w.id = p.worker
      WHERE p.id = :id)sql",
                                    {{":id", id}});
  if (!row.next()) {
    throw UsageError("that stack or flame graph is not kept; ask for a new one");
  }
  ProbeStatus status{.run = run_id_of(row),
                     .kind = row.named<ProbeKind>("kind"),
                     .duration = row.duration("duration_ms"),
                     .asked_at = row.time("asked_at_ms"),
                     .title = std::format("Task {}, rank {}, on {}", row.integer("task"),
                                          row.integer("rank"), row.text("host")),
                     .is_done = !row.is_null("answered_at_ms"),
                     .text = row.text("answer"),
                     .problem = row.text("problem")};
  if (!status.is_done) {
    status.problem = why_hopeless(store, row, status);
    status.is_done = !status.problem.empty();
  } else if (status.text.empty() && status.problem.empty()) {
    status.problem = "the worker's answer was empty; ask again";
  }
  return status;
}

std::vector<protocol::Probe> hand_out_probes(Writer& writer, WorkerId worker) {
  std::vector<protocol::Probe> probes;
  for (Rows row = writer.db.query(R"sql(
           SELECT id, task, attempt, rank, kind, duration_ms
           FROM jq_probe AS p CROSS JOIN jq_run USING (task, attempt, rank)
           WHERE p.worker = :worker AND answered_at_ms IS NULL
             AND pid IS NOT NULL AND outcome IS NULL
             AND :now - asked_at_ms <= iif(taken, :time_to_answer, :time_to_fetch))sql",
                                  {{":worker", worker},
                                   {":now", writer.now()},
                                   {":time_to_answer", time_to_answer},
                                   {":time_to_fetch", time_to_fetch}});
       row.next();) {
    probes.push_back({.id = row.integer("id"),
                      .run = run_id_of(row),
                      .kind = row.named<ProbeKind>("kind"),
                      .duration = row.duration("duration_ms")});
  }
  for (const protocol::Probe& probe : probes) {
    writer.db.run("UPDATE jq_probe SET taken = 1 WHERE id = :id AND NOT taken",
                  {{":id", probe.id}});
  }
  return probes;
}

void record_answer(Writer& writer, WorkerId worker, const protocol::ProbeAnswer& answer) {
  writer.db.run(R"sql(
      UPDATE jq_probe SET answered_at_ms = :now, answer = :text, problem = :problem
      WHERE id = :id AND worker = :worker AND answered_at_ms IS NULL)sql",
                {{":now", writer.now()},
                 {":text", Blob{answer.text}},
                 {":problem", answer.problem},
                 {":id", answer.id},
                 {":worker", worker}});
  writer.wake_waiters = true;
}

}  // namespace jobq::store
