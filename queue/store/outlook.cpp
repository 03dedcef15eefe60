#include "queue/store/outlook.hpp"

#include <algorithm>

#include "queue/model/lease_watch.hpp"
#include "queue/store/claims.hpp"
#include "queue/store/columns.hpp"

namespace jobq {
namespace {

bool fits_any(Database& db, const std::vector<std::int64_t>& classes, const Capacity& capacity) {
  return std::ranges::any_of(
      classes, [&](std::int64_t id) { return could_ever_fit(needs_of_class(db, id), capacity); });
}

std::vector<std::int64_t> delayed_classes(Database& db) {
  return db.integers(R"sql(
      SELECT DISTINCT class FROM jq_task INDEXED BY jq_task_delayed
      WHERE not_before_ms IS NOT NULL AND state = 'waiting' AND unmet = 0 AND live_children = 0)sql");
}

/// Of the tasks that wait, at any distance, for a running task or for a due one in
/// `moving_classes`.
std::vector<std::int64_t> classes_downstream(Database& db,
                                             const std::vector<std::int64_t>& moving_classes) {
  return db.integers(R"sql(
      WITH RECURSIVE moving (id) AS (
        SELECT id FROM jq_task WHERE state = 'running'
        UNION
        SELECT id FROM jq_task
        WHERE state IN ('ready', 'waiting') AND unmet = 0 AND live_children = 0
          AND class IN (SELECT value FROM json_each(:classes))
        UNION
        SELECT t.id FROM moving JOIN jq_dependency ON depends_on = moving.id
        JOIN jq_task AS t ON t.id = task WHERE +t.state = 'waiting'
        UNION
        SELECT parent FROM moving JOIN jq_task USING (id) WHERE parent IS NOT NULL
      )
      SELECT DISTINCT class FROM moving CROSS JOIN jq_task USING (id) WHERE state = 'waiting')sql",
                     {{":classes", to_column(moving_classes)}});
}

}  // namespace

bool has_work_coming(Database& db, Instant now, const WorkerRecord& worker,
                     std::span<const WorkerRecord> others) {
  const std::vector<std::int64_t> delayed = delayed_classes(db);
  if (!ready_heads(db, worker.capacity).empty() || fits_any(db, delayed, worker.capacity)) {
    return true;
  }
  std::vector<std::int64_t> moving;
  for (const WorkerRecord& other : others) {
    const bool is_quiet = now - other.seen_at > 2 * LeaseWatch::heartbeat(other.lease);
    if (is_quiet && std::ranges::any_of(allotments_of(db, other.id), [&](const Allotment& run) {
          return could_ever_fit(run.needs, worker.capacity);
        })) {
      return true;
    }
    for (const Head& head : ready_heads(db, other.capacity)) {
      moving.push_back(head.class_id);
    }
    std::ranges::copy_if(delayed, std::back_inserter(moving),
                         [&](std::int64_t id) { return fits_any(db, {id}, other.capacity); });
  }
  return !others.empty() && db.exists("SELECT 1 FROM jq_task WHERE state = 'waiting'") &&
         fits_any(db, classes_downstream(db, moving), worker.capacity);
}

}  // namespace jobq
