#include "queue/store/runs/light_tasks.hpp"

namespace jobq::store {

bool is_light_task_due(Database& db) {
  return db.exists(R"sql(
      SELECT 1 FROM jq_class AS c CROSS JOIN jq_task INDEXED BY jq_task_ready
      WHERE cpus = 0 AND state = 'ready' AND class = c.id
      UNION ALL
      SELECT 1 FROM jq_run INDEXED BY jq_run_open CROSS JOIN jq_class AS c ON c.id = class
      WHERE outcome IS NULL AND cpus = 0)sql");
}

std::optional<int> priority_of_successors(Database& db, const std::string& pool, Instant now) {
  // One that has no worker must not hold up the others.
  constexpr Millis longest_decision = std::chrono::seconds(2);
  Rows row = db.query(R"sql(
      SELECT max(priority) AS priority FROM jq_task AS t INDEXED BY jq_task_by_child_end
      CROSS JOIN jq_class AS c ON c.id = class
      WHERE child_ended_at_ms BETWEEN :since AND :now AND +state IN ('ready', 'running')
        AND cpus = 0 AND pool = :pool)sql",
                      {{":since", now - longest_decision}, {":now", now}, {":pool", pool}});
  row.next();
  return row.maybe(&Rows::small, "priority");
}

}  // namespace jobq::store
