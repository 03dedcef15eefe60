#include "queue/store/outlook.hpp"

#include <algorithm>
#include <string>

#include "queue/model/lease_watch.hpp"
#include "queue/store/claims.hpp"
#include "queue/store/columns.hpp"

namespace jobq {
namespace {

/// As a JSON array.
std::string classes_that_fit(Database& db, std::span<const WorkerRecord> workers) {
  std::vector<std::int64_t> classes = db.integers("SELECT id FROM jq_class");
  std::erase_if(classes, [&](std::int64_t id) {
    const Needs needs = needs_of_class(db, id);
    return std::ranges::none_of(workers, [&](const WorkerRecord& worker) {
      return could_ever_fit(needs, worker.capacity);
    });
  });
  return to_column(classes);
}

bool is_any_delayed(Database& db, const std::string& classes) {
  return db.exists(R"sql(
      SELECT 1 FROM jq_task INDEXED BY jq_task_delayed
      WHERE not_before_ms IS NOT NULL AND state = 'waiting' AND unmet = 0 AND live_children = 0
        AND class IN (SELECT value FROM json_each(:classes)))sql",
                   {{":classes", classes}});
}

/// A child with a deadline ends, even if no worker ever takes it.
bool is_any_woken_by_deadline(Database& db, const std::string& classes) {
  return db.exists(R"sql(
      SELECT 1 FROM jq_task AS child INDEXED BY jq_task_due
      CROSS JOIN jq_task AS t ON t.id = child.parent
      WHERE child.due_at_ms IS NOT NULL AND child.finished_at_ms IS NULL AND NOT child.cancelling
        AND +t.state = 'waiting' AND t.class IN (SELECT value FROM json_each(:classes)))sql",
                   {{":classes", classes}});
}

/// Whether one of `classes` waits, at any distance, for a task that runs or that others could
/// start. The first part alone answers the common case, without listing a large fan-out.
bool is_any_downstream(Database& db, const std::string& classes,
                       const std::string& others_classes) {
  return db.exists(R"sql(
      WITH RECURSIVE moving (id) AS (
        SELECT id FROM jq_task WHERE state = 'running'
        UNION
        SELECT id FROM jq_task
        WHERE state IN ('ready', 'waiting') AND unmet = 0 AND live_children = 0
          AND class IN (SELECT value FROM json_each(:others_classes))
        UNION
        SELECT t.id FROM moving JOIN jq_dependency ON depends_on = moving.id
        JOIN jq_task AS t ON t.id = task WHERE +t.state = 'waiting'
        UNION
        SELECT parent FROM moving JOIN jq_task USING (id) WHERE parent IS NOT NULL
      )
      SELECT 1 FROM jq_task AS running
      CROSS JOIN jq_dependency ON depends_on = running.id CROSS JOIN jq_task AS t ON t.id = task
      WHERE running.state = 'running' AND +t.state = 'waiting'
        AND t.class IN (SELECT value FROM json_each(:classes))
      UNION ALL
      SELECT 1 FROM moving CROSS JOIN jq_task USING (id)
      WHERE +state = 'waiting' AND class IN (SELECT value FROM json_each(:classes)))sql",
                   {{":classes", classes}, {":others_classes", others_classes}});
}

bool may_lose_work_to(Database& db, Instant now, const WorkerRecord& other,
                      const Capacity& capacity) {
  const bool is_quiet = now - other.seen_at > 2 * LeaseWatch::heartbeat(other.lease);
  return is_quiet && std::ranges::any_of(allotments_of(db, other.id), [&](const Allotment& run) {
           return could_ever_fit(run.needs, capacity);
         });
}

}  // namespace

bool has_work_coming(Database& db, Instant now, const WorkerRecord& worker,
                     std::span<const WorkerRecord> others) {
  if (!ready_heads(db, worker.capacity).empty() ||
      std::ranges::any_of(others, [&](const WorkerRecord& other) {
        return may_lose_work_to(db, now, other, worker.capacity);
      })) {
    return true;
  }
  if (!db.exists("SELECT 1 FROM jq_task WHERE state = 'waiting'")) {
    return false;
  }
  const std::string classes = classes_that_fit(db, {&worker, 1});
  return is_any_delayed(db, classes) || is_any_woken_by_deadline(db, classes) ||
         (!others.empty() && is_any_downstream(db, classes, classes_that_fit(db, others)));
}

}  // namespace jobq
