#include "queue/store/read/history.hpp"

#include <format>

#include "base/errors.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::store {
namespace {

/// The task has a condition of its own so that the planner can use its index.
std::string events_matching(const EventFilter& filter) {
  return std::string(" FROM events WHERE ") + (filter.task ? "task = :task" : ":task IS NULL") +
         " AND (:worker IS NULL OR worker = :worker) AND (:kind IS NULL OR kind = :kind) ";
}

}  // namespace

std::vector<ViewRow> read_attempts(Store& store, TaskId task) {
  return read_rows(store.database().query(
      "SELECT * FROM attempts WHERE task = :task ORDER BY attempt, rank", {{":task", task}}));
}

JsonValue latest_result(Store& store, TaskId task) {
  const std::vector<ViewRow> rows = read_rows(store.database().query(R"sql(
      SELECT result FROM jq_run
      WHERE task = :task AND attempt > (SELECT fresh_after FROM jq_task WHERE id = :task)
        AND rank = 0 AND outcome IS NOT NULL AND result IS NOT NULL
      ORDER BY attempt DESC LIMIT 1)sql",
                                                                     {{":task", task}}));
  return rows.empty() ? JsonValue() : rows.front()["result"];
}

std::vector<ViewRow> read_checkpoints(Store& store, TaskId task) {
  return read_rows(store.database().query(
      "SELECT * FROM checkpoints WHERE task = :task ORDER BY id", {{":task", task}}));
}

std::vector<TaskId> read_dependencies(Store& store, TaskId task, DependencyKind kind) {
  return store.database().integers(
      "SELECT depends_on FROM dependencies WHERE task = :task AND kind = :kind ORDER BY depends_on",
      {{":task", task}, {":kind", kind}});
}

bool has_run_ended(Store& store, const RunId& run) {
  return !store.database().exists(
      R"sql(
      SELECT 1 FROM jq_run
      WHERE task = :task AND attempt = :attempt AND rank = :rank AND outcome IS NULL)sql",
      {{":task", run.task}, {":attempt", run.attempt}, {":rank", run.rank}});
}

std::vector<ViewRow> read_events(Store& store, const EventFilter& filter, std::int64_t after,
                                 int limit) {
  return read_rows(store.database().query(
      "SELECT *" + events_matching(filter) + "AND id > :after ORDER BY id LIMIT :limit",
      {{":task", filter.task},
       {":worker", filter.worker},
       {":kind", null_if_empty(filter.kind)},
       {":after", after},
       {":limit", limit}}));
}

std::int64_t before_newest_events(Store& store, const EventFilter& filter, int count) {
  return store.database()
      .integer("SELECT id" + events_matching(filter) + "ORDER BY id DESC LIMIT 1 OFFSET :count",
               {{":task", filter.task},
                {":worker", filter.worker},
                {":kind", null_if_empty(filter.kind)},
                {":count", count}})
      .value_or(0);
}

std::vector<ViewRow> read_ranks(Store& store, TaskId task, int attempt) {
  return read_rows(store.database().query(
      "SELECT * FROM attempts WHERE task = :task AND attempt = :attempt ORDER BY rank",
      {{":task", task}, {":attempt", attempt}}));
}

RunId latest_run(const ViewRow& task) {
  return {.task = task.integer("id"), .attempt = task.small("attempts")};
}

RunId choose_run(Store& store, const ViewRow& task, std::optional<int> attempt, int rank) {
  const RunId latest = latest_run(task);
  if (attempt > latest.attempt) {
    throw UsageError(std::format("task {} has no attempt {}: it has made {}", latest.task, *attempt,
                                 counted(latest.attempt, "attempt")));
  }
  const RunId run{.task = latest.task, .attempt = attempt.value_or(latest.attempt), .rank = rank};
  const std::optional<std::int64_t> ranks = store.database().integer(
      "SELECT max(rank) + 1 FROM jq_run WHERE task = :task AND attempt = :attempt",
      {{":task", run.task}, {":attempt", run.attempt}});
  if (ranks && rank >= *ranks) {
    throw UsageError(std::format("task {} has no rank {}: it has {}, counted from 0", run.task,
                                 rank, counted(*ranks, "rank")));
  }
  return run;
}

std::vector<ViewRow> recent_checkpoints(Store& store, TaskId task, int limit) {
  return read_rows(store.database().query(
      "SELECT * FROM checkpoints WHERE task = :task ORDER BY id DESC LIMIT :limit",
      {{":task", task}, {":limit", limit}}));
}

EverMade count_ever_made(Store& store) {
  const auto last_id_in = [&](const char* table) {
    return store.database()
        .integer("SELECT seq FROM sqlite_sequence WHERE name = :table", {{":table", table}})
        .value_or(0);
  };
  return {.tasks = last_id_in("jq_task"),
          .checkpoints = last_id_in("jq_checkpoint"),
          .workers = last_id_in("jq_worker"),
          .machines = last_id_in("jq_machine")};
}

}  // namespace jobq::store
