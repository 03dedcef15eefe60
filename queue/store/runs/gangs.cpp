#include "queue/store/runs/gangs.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/gang_ends.hpp"
#include "queue/store/runs/parts.hpp"

namespace jobq::store {
namespace {

/// Empty if they can, as far as the queue can tell.
std::string why_unreachable(Database& db, const RunId& run) {
  Rows row = db.query(R"sql(
      SELECT master.name, master.address FROM jq_run AS first
      JOIN jq_worker AS master ON master.id = first.worker
      JOIN jq_run AS r USING (task, attempt) JOIN jq_worker AS w ON w.id = r.worker
      WHERE task = :task AND attempt = :attempt AND first.rank = 0 AND w.host <> master.host)sql",
                      run);
  if (!row.next() || !is_loopback(row.text("address"))) {
    return "";
  }
  return "the other hosts cannot reach its worker " + row.text("name") + " at " +
         row.text("address") + "; start that worker with --address";
}

void launch_if_ready(Writer& writer, const RunId& run) {
  if (writer.db.exists(
          "SELECT 1 FROM jq_run WHERE task = :task AND attempt = :attempt AND NOT is_ready", run)) {
    return;
  }
  if (const std::string trouble = why_unreachable(writer.db, run); !trouble.empty()) {
    close_run(writer, {.task = run.task, .attempt = run.attempt},
              {.outcome = Outcome::failed, .error = trouble});
    return;
  }
  writer.db.run(R"sql(
      UPDATE jq_gang SET launched = NOT (SELECT cancelling FROM jq_task WHERE id = :task)
      WHERE task = :task)sql",
                {{":task", run.task}});
  writer.wake_workers = true;
}

/// The ranks that are left, if they have all been idle for their patience at some time after
/// `since`; else empty.
std::vector<std::string> idle_ranks(Database& db, TaskId task, Instant since) {
  std::vector<std::string> ranks;
  Rows row = db.query(R"sql(
      SELECT rank, idle_from_ms >= :since AS is_idle FROM jq_run
      WHERE task = :task AND outcome IS NULL ORDER BY rank)sql",
                      {{":task", task}, {":since", since}});
  while (row.next()) {
    if (!row.flag("is_idle")) {
      return {};
    }
    ranks.push_back(row.text("rank"));
  }
  return ranks;
}

/// The queue cannot see what a rank waits for. But if one has left, or owes its part of a
/// checkpoint, and none of the others does anything, then they wait for that one.
void blame_if_stuck(Writer& writer, const RunId& run, Millis patience) {
  const std::string advice =
      "; if such a pause is normal, allow a longer one with --env JQ_RANK_PATIENCE=1h";
  if (const std::optional<MissingPart> missing = first_missing_part(writer.db, run);
      missing && !idle_ranks(writer.db, run.task, missing->since).empty()) {
    blame_rank(writer, missing->run,
               "it did not add its part to " + missing->checkpoint + ", and no rank has done " +
                   "anything for " + format_duration(patience) + advice);
    return;
  }
  RunId gone = run;
  Instant since;
  if (Rows row = writer.db.query(R"sql(
          SELECT rank, (SELECT max(finished_at_ms) FROM jq_run
                        WHERE task = :task AND attempt = :attempt) AS since
          FROM jq_run WHERE task = :task AND attempt = :attempt AND outcome IS NOT NULL
          ORDER BY finished_at_ms, rank)sql",
                                 run);
      row.next()) {
    gone.rank = row.small("rank");
    since = row.time("since");
  } else {
    return;
  }
  if (const auto waiting = idle_ranks(writer.db, run.task, since); !waiting.empty()) {
    blame_rank(writer, gone,
               "it exited with 0, and " + std::string(waiting.size() > 1 ? "ranks " : "rank ") +
                   join(waiting, ", ") + " then did nothing for " + format_duration(patience) +
                   ", as if waiting for it" + advice);
  }
}

/// With `--stall`. A rank that waits for one that works, or that has just ended, is no stall.
void blame_if_all_stalled(Writer& writer, const RunId& run, Millis stall) {
  // Older news is from a worker that is cut off, whose rank may be at work again.
  constexpr Millis two_heartbeats = std::chrono::seconds(10);
  const Instant last_end(Millis(writer.db
                                    .integer(R"sql(
      SELECT max(finished_at_ms) FROM jq_run WHERE task = :task AND attempt = :attempt)sql",
                                             run)
                                    .value_or(0)));
  const Instant since = std::max(last_end, writer.now() - stall - two_heartbeats);
  if (!idle_ranks(writer.db, run.task, since).empty()) {
    blame_rank(writer, run,
               "stalled: no rank printed, reported or computed anything for " +
                   format_duration(stall) + "; their logs have the stacks",
               Outcome::timeout);
  }
}

/// Of a run that was allotted by what its worker had said before.
std::string why_refused(const protocol::Request& request, const std::vector<std::string>& gpus) {
  const auto taken = std::ranges::find_first_of(gpus, request.unavailable_gpus);
  if (taken != gpus.end()) {
    return "found GPU " + *taken + " in other hands";
  }
  return request.paused.empty() ? "" : "takes no tasks: " + request.paused;
}

}  // namespace

bool is_loopback(std::string_view address) {
  return address.starts_with("127.") || address == "::1" || address == "localhost";
}

RunId open_gang(Writer& writer, TaskId task, std::span<const Seat> seats) {
  const RunId first = open_runs(writer, task, seats);
  writer.db.run("INSERT INTO jq_gang (task, attempt) VALUES (:task, :attempt)", first);
  writer.wake_workers = true;
  return first;
}

void record_rank_status(Writer& writer, const protocol::RunReport& report) {
  const RunId& run = report.id;
  const protocol::RankStatus& status = report.rank_status;
  writer.db.run(
      R"sql(
      UPDATE jq_run SET is_held = 1, idle_from_ms = :idle_from
      WHERE task = :task AND attempt = :attempt AND rank = :rank
        AND (NOT is_held OR idle_from_ms IS NOT :idle_from))sql",
      run,
      {{":idle_from", status.idle_for ? SqlValue(writer.now() - *status.idle_for) : std::nullopt}});
  if (report.end) {
    return;
  }
  if (status.ready && writer.db.run(R"sql(
          UPDATE jq_run SET is_ready = 1, master_port = nullif(:port, 0)
          WHERE task = :task AND attempt = :attempt AND rank = :rank AND NOT is_ready)sql",
                                    run, {{":port", status.port}}) > 0) {
    launch_if_ready(writer, run);
    return;
  }
  if (status.idle_for && writer.db.exists("SELECT 1 FROM jq_task WHERE id = :id AND stall_ms > 0",
                                          {{":id", run.task}})) {
    blame_if_all_stalled(writer, run, *status.idle_for);
  } else if (status.idle_for) {
    blame_if_stuck(writer, run, *status.idle_for);
  }
  blame_if_left_behind(writer, run);
}

void review_gangs(Writer& writer, const protocol::Request& request) {
  std::vector<std::pair<RunId, std::string>> failed;
  for (Rows row = writer.db.query(R"sql(
           SELECT task, g.attempt, rank, worker, gpus, is_held, r.started_at_ms, cancelling, w.name
           FROM jq_gang AS g CROSS JOIN jq_run AS r USING (task, attempt)
           CROSS JOIN jq_task AS t ON t.id = task CROSS JOIN jq_worker AS w ON w.id = worker
           WHERE NOT launched AND (cancelling OR NOT is_held))sql");
       row.next();) {
    std::string trouble;
    if (row.integer("worker") == request.worker) {
      trouble = why_refused(request, split_ids(row.text("gpus")));
    } else if (writer.now() - row.time("started_at_ms") > start_deadline) {
      trouble = "did not take it up within " + format_duration(start_deadline);
    }
    if (!trouble.empty() || row.flag("cancelling")) {
      failed.emplace_back(run_id_of(row), "its worker " + row.text("name") + " " + trouble);
    }
  }
  for (const auto& [run, why] : failed) {
    close_run(writer, run, {.outcome = Outcome::stopped, .error = why});
  }
}

void call_off_gang(Writer& writer, TaskId task, const std::string& why) {
  if (const auto attempt = writer.db.integer(
          "SELECT attempt FROM jq_gang WHERE task = :task AND NOT launched", {{":task", task}})) {
    close_run(writer, {.task = task, .attempt = static_cast<int>(*attempt)},
              {.outcome = Outcome::stopped, .error = why});
  }
}

std::optional<protocol::Launch> describe_launch(Database& db, const RunId& run) {
  protocol::Launch launch{.id = run, .local_ranks = 0, .nodes = 0};
  Rows row = db.query(R"sql(
      SELECT rank, local_rank, gpus, address, master_port, worker = (
        SELECT worker FROM jq_run WHERE task = :task AND attempt = :attempt AND rank = :rank) AS here
      FROM jq_gang JOIN jq_run USING (task, attempt) JOIN jq_worker AS w ON w.id = worker
      WHERE task = :task AND attempt = :attempt AND launched ORDER BY rank)sql",
                      run);
  while (row.next()) {
    launch.nodes += row.small("local_rank") == 0 ? 1 : 0;
    if (row.small("rank") == 0) {
      launch.master_address = row.text("address");
      launch.master_port = row.small("master_port");
    }
    if (row.small("rank") == run.rank) {
      launch.local_rank = row.small("local_rank");
      launch.node = launch.nodes - 1;
      launch.address = row.text("address");
    }
    if (row.flag("here")) {
      ++launch.local_ranks;
      std::ranges::copy_if(
          split_ids(row.text("gpus")), std::back_inserter(launch.gpus),
          [&](const std::string& gpu) { return std::ranges::count(launch.gpus, gpu) == 0; });
    }
  }
  if (launch.nodes == 1) {
    launch.address = launch.master_address = "127.0.0.1";
  }
  return launch.nodes > 0 ? std::optional(launch) : std::nullopt;
}

}  // namespace jobq::store
