#include "queue/store/read/endings.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/store/runs/gang_ends.hpp"

namespace jobq::store {
namespace {

std::optional<ViewRow> find_ending(Database& db, TaskId task) {
  std::vector<ViewRow> rows = read_rows(db.query(R"sql(
      SELECT v.id, v.state, v.command, attempts, ranks, v.result, v.error, output,
             was_rented AS rented, finished_at_ms
      FROM tasks AS v JOIN jq_task AS t ON t.id = v.id WHERE v.id = :id)sql",
                                                 {{":id", task}}));
  if (rows.empty()) {
    return std::nullopt;
  }
  ViewRow& row = rows.front();
  const std::optional<int> rank =
      row.has("ranks") && row.state() == TaskState::failed
          ? blamed_rank(db, {.task = task, .attempt = row.small("attempts")})
          : std::nullopt;
  row.json.set("failed_rank", JsonValue::number(std::to_string(rank.value_or(0))));
  return std::move(row);
}

}  // namespace

ViewRow read_ending(Store& store, TaskId task) {
  const Snapshot snapshot(store.database());
  std::optional<ViewRow> row = find_ending(store.database(), task);
  return row ? std::move(*row) : read_task(store, task);  // That one explains an unknown id.
}

std::vector<ViewRow> take_endings(Store& store, Watch& watch) {
  const Snapshot snapshot(store.database());
  std::vector<ViewRow> rows;
  for (const TaskId task : watch.take_ended()) {
    rows.push_back(find_ending(store.database(), task).value_or(ViewRow()));
    rows.back().json.set("id", JsonValue::number(std::to_string(task)));
  }
  return rows;
}

TaskId task_with_key(Store& store, const std::string& key) {
  const std::optional<TaskId> task =
      store.database().integer("SELECT id FROM jq_task WHERE key = :key", {{":key", key}});
  if (!task) {
    throw UsageError("no task has the key " + quote(key) + "; it may have been pruned");
  }
  return *task;
}

bool awaits_default_pool(Store& store, std::span<const TaskId> tasks) {
  return std::ranges::any_of(tasks, [&](TaskId task) {
    return store.database().exists(R"sql(
        SELECT 1 FROM jq_task AS t JOIN jq_class AS c ON c.id = t.class
        WHERE t.id = :id AND pool = :pool AND finished_at_ms IS NULL)sql",
                                   {{":id", task}, {":pool", default_pool}});
  });
}

}  // namespace jobq::store
