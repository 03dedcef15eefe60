#include "queue/store/read/history.hpp"

namespace jobq {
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

}  // namespace jobq
