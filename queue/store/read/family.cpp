#include "queue/store/read/family.hpp"

#include <algorithm>

#include "queue/store/columns.hpp"

namespace jobq::store {

std::vector<Edge> dependencies_among(Store& store, const std::vector<TaskId>& tasks) {
  // By pairs, since one of the tasks may have a hundred thousand other dependencies.
  Rows row = store.database().query(R"sql(
      WITH chosen AS MATERIALIZED (SELECT value AS id FROM json_each(:ids))
      SELECT task, depends_on, kind FROM chosen AS later CROSS JOIN chosen AS earlier
      CROSS JOIN jq_dependency ON task = later.id AND depends_on = earlier.id)sql",
                                    {{":ids", to_column(tasks)}});
  std::vector<Edge> dependencies;
  while (row.next()) {
    dependencies.push_back({.task = row.integer("task"),
                            .depends_on = row.integer("depends_on"),
                            .kind = row.named<DependencyKind>("kind")});
  }
  return dependencies;
}

std::int64_t count_dependencies(Store& store, TaskId task) {
  return store.database()
      .integer("SELECT count(DISTINCT depends_on) FROM jq_dependency WHERE task = :task",
               {{":task", task}})
      .value_or(0);
}

std::int64_t count_dependants(Store& store, TaskId task) {
  return store.database()
      .integer("SELECT count(DISTINCT task) FROM jq_dependency WHERE depends_on = :task",
               {{":task", task}})
      .value_or(0);
}

std::vector<ViewRow> read_children(Store& store, TaskId parent, int limit) {
  return read_rows(store.database().query(R"sql(
      SELECT id, state, result,
             strftime('%Y-%m-%dT%H:%M:%fZ', finished_at_ms / 1000.0, 'unixepoch') AS finished_at
      FROM jq_task
      WHERE parent = :id AND spent = 0
        AND parent_attempt > (SELECT fresh_after FROM jq_task WHERE id = :id)
      ORDER BY id LIMIT :limit)sql",
                                          {{":id", parent}, {":limit", limit}}));
}

std::vector<SpawnedTasks> read_spawns(Store& store, const std::vector<TaskId>& children) {
  Rows row = store.database().query(R"sql(
      SELECT t.id, state, parent_attempt, created_at_ms, finished_at_ms
      FROM json_each(:ids) AS chosen CROSS JOIN jq_task AS t ON t.id = chosen.value)sql",
                                    {{":ids", to_column(children)}});
  std::vector<SpawnedTasks> spawns;
  while (row.next()) {
    const std::optional<Instant> end = row.maybe(&Rows::time, "finished_at_ms");
    if (spawns.empty() || spawns.back().attempt != row.small("parent_attempt")) {
      spawns.push_back({.attempt = row.small("parent_attempt"),
                        .spawned_at = row.time("created_at_ms"),
                        .finished_at = end});
    }
    SpawnedTasks& spawn = spawns.back();
    spawn.children.push_back({.id = row.integer("id"), .state = row.named<TaskState>("state")});
    spawn.finished_at = end && spawn.finished_at ? std::max(end, spawn.finished_at) : std::nullopt;
  }
  for (SpawnedTasks& spawn : spawns) {
    std::ranges::reverse(spawn.children);
  }
  return spawns;
}

}  // namespace jobq::store
