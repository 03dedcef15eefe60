#include "queue/store/read/tasks.hpp"

#include <algorithm>
#include <format>
#include <iterator>

#include "base/errors.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/tasks/selection_sql.hpp"

namespace jobq::store {
namespace {

StateCounts read_counts(Rows rows) {
  StateCounts counts;
  while (rows.next()) {
    if (rows.flag("tasks")) {
      counts[rows.named<TaskState>("state")] = rows.integer("tasks");
    }
  }
  return counts;
}

/// The most telling first.
std::vector<TaskId> some_in_state(Database& db, Selection selection, TaskState state,
                                  std::size_t limit) {
  if (!selection.states.empty() && std::ranges::count(selection.states, state) == 0) {
    return {};
  }
  selection.states = {state};
  const char* sql = has_ended(state)
                        ? "SELECT id FROM jq_task WHERE {selected} ORDER BY id DESC LIMIT :limit"
                        : "SELECT id FROM jq_task WHERE {selected} ORDER BY id LIMIT :limit";
  std::vector<TaskId> ids;
  for (Rows row = query_selection(db, sql, selection, {{":limit", limit}}); row.next();) {
    ids.push_back(row.integer("id"));
  }
  return ids;
}

}  // namespace

ViewRow read_task(Store& store, TaskId task) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  require_tasks(db, {task});
  return read_rows(db.query("SELECT * FROM tasks WHERE id = :id", {{":id", task}})).at(0);
}

std::string output_folder_of(Store& store, TaskId task) {
  const ViewRow row = read_task(store, task);
  if (row.integer("files_pruned") != 0) {
    throw UserError(std::format(
        "the files of task {0} were pruned; 'jq enqueue --like {0}' runs it again", task));
  }
  return row.text("output");
}

std::vector<ViewRow> read_tasks(Store& store, std::span<const TaskId> tasks) {
  return read_rows(store.database().query(
      "SELECT * FROM tasks WHERE id IN (SELECT value FROM json_each(:ids)) ORDER BY id",
      {{":ids", to_column(std::vector(tasks.begin(), tasks.end()))}}));
}

std::vector<TaskId> read_ids(Store& store, const Selection& selection) {
  const Snapshot snapshot(store.database());
  return selected_ids(store.database(), selection);
}

std::vector<TaskId> ids_between(Store& store, TaskId first, TaskId last) {
  return store.database().integers(
      "SELECT id FROM jq_task WHERE id BETWEEN :first AND :last ORDER BY id",
      {{":first", first}, {":last", last}});
}

std::int64_t total_of(const StateCounts& counts) {
  std::int64_t total = 0;
  for (const auto& [state, count] : counts) {
    total += count;
  }
  return total;
}

StateCounts count_tasks(Store& store, const Selection& selection) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  require_tasks(db, selection.ids);
  const char* sql =
      is_by_state_alone(selection)
          ? "SELECT state, tasks FROM jq_tally WHERE {selected}"
          : "SELECT state, count(*) AS tasks FROM jq_task WHERE {selected} GROUP BY state";
  return read_counts(query_selection(db, sql, selection));
}

StateCounts count_group(Store& store, const std::string& group) {
  constexpr std::string_view sql = R"sql(
      SELECT state, (SELECT count(*) FROM jq_task WHERE group_name = :group AND state = tally.state)
        AS tasks
      FROM jq_tally AS tally)sql";
  return read_counts(store.database().query(sql, {{":group", group}}));
}

StateCounts count_children(Store& store, TaskId parent) {
  return read_counts(store.database().query(
      "SELECT state, count(*) AS tasks FROM jq_task WHERE parent = :id GROUP BY +state",
      {{":id", parent}}));
}

std::vector<TaskId> sample_tasks(Store& store, const Selection& selection, std::size_t limit) {
  Database& db = store.database();
  const Snapshot snapshot(db);
  require_tasks(db, selection.ids);

  // Each candidate gets a turn; the earliest turns are taken.
  std::vector<std::pair<std::size_t, TaskId>> turns;
  for (const std::string_view name : names_of<TaskState>) {
    const TaskState state = from_name<TaskState>(name).value();
    const std::size_t head_start = state == TaskState::running ? (limit + 1) / 2 : 0;
    std::size_t turn = limit - head_start;
    for (const TaskId id : some_in_state(db, selection, state, limit)) {
      turns.emplace_back(turn++, id);
    }
  }
  std::ranges::sort(turns);
  turns.resize(std::min(turns.size(), limit));

  std::vector<TaskId> ids;
  std::ranges::transform(turns, std::back_inserter(ids), [](auto turn) { return turn.second; });
  std::ranges::sort(ids);
  return ids;
}

std::vector<std::string> group_names(Store& store, const std::string& from, std::size_t limit) {
  std::vector<std::string> names;
  // One step down the index for each group, however many tasks it has.
  while (names.size() < limit) {
    Rows row = store.database().query(
        "SELECT group_name FROM jq_task WHERE group_name > :last ORDER BY group_name LIMIT 1",
        {{":last", names.empty() ? from : names.back()}});
    if (!row.next()) {
      break;
    }
    names.push_back(row.text("group_name"));
  }
  return names;
}

Millis longest_grace_of_stopping(Store& store) {
  return Millis(store.database()
                    .integer(R"sql(
      SELECT max(grace_ms) FROM jq_task
      WHERE state = 'running' AND (cancelling OR requeue_reason IS NOT NULL))sql")
                    .value_or(0));
}

std::vector<TaskId> stopping_tasks(Store& store) {
  return store.database().integers(R"sql(
      SELECT id FROM jq_task
      WHERE state = 'running' AND (cancelling OR requeue_reason IS NOT NULL) ORDER BY id)sql");
}

}  // namespace jobq::store
