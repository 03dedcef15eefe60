#include "queue/store/runs/gang_ends.hpp"

#include <algorithm>
#include <csignal>
#include <utility>
#include <vector>

#include "queue/model/blame.hpp"
#include "queue/protocol/packed_tasks.hpp"
#include "queue/store/runs/parts.hpp"
#include "queue/store/runs/runs.hpp"

namespace jobq::store {
namespace {

/// The rank that another has lost may still be on its way out. Stopping it would hide its error.
constexpr Millis wait_after_secondary_failure = std::chrono::seconds(5);

void record_rank_end(Writer& writer, const RunId& run, protocol::RunEnd& end, bool cancelling) {
  const bool was_stopped = end.outcome == Outcome::cancelled;
  std::optional<Instant> failed_at;
  if (!was_stopped && !is_clean(end.outcome)) {
    failed_at = end.at.value_or(writer.now());
  } else if (Rows blamed = writer.db.query(R"sql(
                 SELECT verdict, error, failed_at_ms FROM jq_run
                 WHERE task = :task AND rank = :rank AND outcome IS NULL AND verdict IS NOT NULL)sql",
                                           run);
             blamed.next()) {
    end.outcome = blamed.named<Outcome>("verdict");
    end.error = blamed.text("error");
    failed_at = blamed.time("failed_at_ms");
  } else if (was_stopped && !cancelling) {
    end.outcome = Outcome::stopped;
  }
  record_end(writer, run, end);
  const std::string children =
      end.outcome == Outcome::spawned ? protocol::pack_tasks(end.children) : "";
  writer.db.run(R"sql(
      UPDATE jq_run SET failed_at_ms = :failed_at, children = :children
      WHERE task = :task AND attempt = :attempt AND rank = :rank)sql",
                run,
                {{":failed_at", failed_at},
                 {":children", children.empty() ? std::nullopt : SqlValue(Blob{children})}});
}

std::vector<RankEnd> ends_of(Database& db, const RunId& run) {
  std::vector<RankEnd> ends;
  Rows row = db.query(R"sql(
      SELECT rank, outcome, error, failed_at_ms FROM jq_run
      WHERE task = :task AND attempt = :attempt ORDER BY finished_at_ms, rank)sql",
                      run);
  while (row.next()) {
    ends.push_back({.rank = row.small("rank"),
                    .outcome = row.named<Outcome>("outcome"),
                    .error = row.text("error"),
                    .failed_at = row.maybe(&Rows::time, "failed_at_ms")});
  }
  return ends;
}

protocol::RunEnd clean_end(Database& db, const RunId& run) {
  protocol::RunEnd end{.outcome = Outcome::succeeded};
  Rows row = db.query(R"sql(
      SELECT children FROM jq_run
      WHERE task = :task AND attempt = :attempt AND outcome = 'spawned' ORDER BY rank)sql",
                      run);
  while (row.next()) {
    end.outcome = Outcome::spawned;
    std::ranges::move(protocol::unpack_tasks(row.text("children")),
                      std::back_inserter(end.children));
  }
  return end;
}

protocol::RunEnd conclude(Writer& writer, const RunId& run) {
  const std::optional<Blame> blame = find_blame(ends_of(writer.db, run));
  if (!blame) {
    return clean_end(writer.db, run);
  }
  // Ranks that agree among themselves to stop may exit as on SIGTERM before they have been sent it.
  writer.db.run(R"sql(
      UPDATE jq_run
      SET outcome = 'stopped', error = coalesce('it was stopped because of rank ' || :blamed, :error)
      WHERE task = :task AND attempt = :attempt AND (
        outcome = 'stopped' AND failed_at_ms IS NULL
        OR outcome = 'failed' AND rank <> :blamed AND (signal = :term OR exit_code = 128 + :term)))sql",
                run, {{":blamed", blame->rank}, {":term", SIGTERM}, {":error", blame->error}});
  return {.outcome = blame->outcome, .error = blame->error};
}

}  // namespace

void stop_gang(Writer& writer, TaskId task, Millis delay) {
  writer.wake_workers |= writer.db.run(R"sql(
      UPDATE jq_gang SET stop_at_ms = :at
      WHERE task = :task AND (stop_at_ms IS NULL OR stop_at_ms > :at))sql",
                                       {{":at", writer.now() + delay}, {":task", task}}) > 0;
}

void blame_rank(Writer& writer, const RunId& run, const std::string& error, Outcome outcome) {
  if (!writer.db.exists(R"sql(
          SELECT 1 FROM jq_gang JOIN jq_task ON id = task
          WHERE task = :task AND stop_at_ms IS NULL AND NOT cancelling)sql",
                        {{":task", run.task}})) {
    return;
  }
  writer.db.run(R"sql(
      UPDATE jq_run
      SET outcome = CASE WHEN outcome IS NOT NULL THEN :outcome END, verdict = :outcome,
          error = :error, failed_at_ms = :now
      WHERE task = :task AND attempt = :attempt AND rank = :rank)sql",
                run, {{":outcome", outcome}, {":error", error}, {":now", writer.now()}});
  stop_gang(writer, run.task);
}

std::optional<protocol::RunEnd> close_rank(Writer& writer, const RunId& run, protocol::RunEnd end,
                                           bool cancelling) {
  record_rank_end(writer, run, end, cancelling);
  writer.wake_waiters = true;
  if (is_clean(end.outcome)) {
    blame_if_gone_without_part(writer, run);
  } else {
    stop_gang(writer, run.task,
              is_secondary_failure(end.error) ? wait_after_secondary_failure : Millis(0));
  }
  writer.db.run(R"sql(
      UPDATE jq_run SET outcome = :outcome, finished_at_ms = :now
      WHERE task = :task AND outcome IS NULL
        AND NOT (SELECT launched FROM jq_gang WHERE task = :task))sql",
                {{":outcome", cancelling ? Outcome::cancelled : Outcome::stopped},
                 {":now", writer.now()},
                 {":task", run.task}});
  if (writer.db.exists("SELECT 1 FROM jq_run WHERE task = :task AND outcome IS NULL",
                       {{":task", run.task}})) {
    return std::nullopt;
  }
  return cancelling ? protocol::RunEnd{.outcome = Outcome::cancelled} : conclude(writer, run);
}

std::optional<int> blamed_rank(Database& db, const RunId& run) {
  return find_blame(ends_of(db, run)).value_or(Blame()).rank;
}

void disband(Writer& writer, const RunId& run, const protocol::RunEnd& end) {
  // A spawn counts only if all the ranks ended well, and the queue took the children.
  const bool was_refused =
      end.outcome == Outcome::failed &&
      std::ranges::all_of(ends_of(writer.db, run), is_clean, &RankEnd::outcome);
  const Outcome otherwise = was_refused ? Outcome::failed : Outcome::succeeded;
  writer.db.run(R"sql(
      UPDATE jq_run SET children = NULL, error = coalesce(:error, error),
        outcome = CASE WHEN outcome = 'spawned' THEN :outcome ELSE outcome END
      WHERE task = :task AND attempt = :attempt AND children IS NOT NULL)sql",
                run,
                {{":outcome", end.outcome == Outcome::spawned ? Outcome::spawned : otherwise},
                 {":error", was_refused ? SqlValue(end.error) : std::nullopt}});
  clear_parts(writer, run.task);
  writer.db.run("DELETE FROM jq_gang WHERE task = :task", {{":task", run.task}});
}

}  // namespace jobq::store
