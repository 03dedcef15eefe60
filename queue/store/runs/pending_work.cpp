#include "queue/store/runs/pending_work.hpp"

#include <algorithm>
#include <string>

#include "base/processes.hpp"
#include "queue/model/lease_watch.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/pools/pool_history.hpp"
#include "queue/store/runs/claims.hpp"
#include "queue/store/runs/gang_claims.hpp"
#include "queue/store/runs/light_tasks.hpp"

namespace jobq::store {
namespace {

/// Workers that are started together do not join at the same instant, and the first must not leave
/// a task that they can run only together.
constexpr Millis wait_for_partners = std::chrono::seconds(10);

bool could_take_part(const Needs& needs, const WorkerRecord& worker,
                     std::span<const WorkerRecord> others, Instant now) {
  int ranks = ranks_that_fit(needs, worker.capacity);
  if (ranks == 0 || ranks == needs.processes() || now - worker.started_at < wait_for_partners) {
    return ranks > 0;
  }
  for (const WorkerRecord& partner : possible_partners(needs, worker, others)) {
    ranks += now - partner.seen_at > partner.lease ? 0 : ranks_that_fit(needs, partner.capacity);
  }
  return ranks >= needs.ranks;
}

bool could_run_among(const Needs& needs, std::span<const WorkerRecord> workers) {
  int ranks = 0;
  for (const WorkerRecord& worker : workers) {
    ranks += ranks_that_fit(needs, worker.capacity);
  }
  return ranks >= needs.processes();
}

/// As a JSON array.
std::string classes_where(Database& db, const auto& holds) {
  std::vector<std::int64_t> classes = db.integers("SELECT id FROM jq_class");
  std::erase_if(classes, [&](std::int64_t id) {
    const std::optional<Needs> needs = needs_unless_damaged(db, id);
    return !needs || !holds(*needs);
  });
  return to_column(classes);
}

/// Its own ranks have ended, but if another fails, it is needed again.
bool is_in_a_gang(Database& db, WorkerId worker) {
  return db.exists(
      "SELECT 1 FROM jq_gang CROSS JOIN jq_run USING (task, attempt) WHERE worker = :worker",
      {{":worker", worker}});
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
bool is_any_downstream(Database& db, const std::string& classes, const std::string& others_classes,
                       const std::string& stalled) {
  return db.exists(
      R"sql(
      WITH RECURSIVE moving (id) AS (
        SELECT id FROM jq_task
        WHERE state = 'running' AND id NOT IN (SELECT value FROM json_each(:stalled))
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
        AND running.id NOT IN (SELECT value FROM json_each(:stalled))
        AND t.class IN (SELECT value FROM json_each(:classes))
      UNION ALL
      SELECT 1 FROM moving CROSS JOIN jq_task USING (id)
      WHERE +state = 'waiting' AND class IN (SELECT value FROM json_each(:classes)))sql",
      {{":classes", classes}, {":others_classes", others_classes}, {":stalled", stalled}});
}

bool may_lose_work_to(Database& db, Instant now, const WorkerRecord& other,
                      const Capacity& capacity) {
  const bool is_quiet = now - other.seen_at > 2 * LeaseWatch::heartbeat(other.lease);
  return is_quiet && std::ranges::any_of(allotments_of(db, other.id), [&](const Allotment& run) {
           return could_ever_fit(run.needs, capacity);
         });
}

/// Without `jq pool run`, a pool's worker is neither heard nor given up. Takes those that have gone
/// quiet out of `workers`, and returns their tasks as a JSON array.
std::string set_aside_unheard(Database& db, Instant now, std::vector<WorkerRecord>& workers) {
  constexpr Millis time_to_restart = std::chrono::seconds(30);
  std::vector<TaskId> tasks;
  std::erase_if(workers, [&](const WorkerRecord& worker) {
    if (!worker.machine || now - worker.seen_at <= std::min(worker.lease, time_to_restart)) {
      return false;
    }
    for (const Allotment& run : allotments_of(db, worker.id)) {
      tasks.push_back(run.place.task);
    }
    return true;
  });
  return to_column(tasks);
}

std::string classes_that_can_move(Database& db, std::span<const WorkerRecord> workers,
                                  bool by_pools_too) {
  const std::vector<PoolRecord> pools = by_pools_too ? read_pools(db) : std::vector<PoolRecord>();
  return classes_where(db, [&](const Needs& needs) {
    return could_run_among(needs, workers) ||
           std::ranges::any_of(pools, [&](const PoolRecord& pool) {
             return would_make_a_machine(db, pool, needs);
           });
  });
}

}  // namespace

bool has_work_coming(Store& store, const WorkerRecord& worker, std::vector<WorkerRecord> others) {
  Database& db = store.database();
  const Instant now = store.clock().now();
  const bool are_pools_tended = storage::is_reconciler_running(store.paths());
  const std::string stalled = are_pools_tended ? "[]" : set_aside_unheard(db, now, others);
  const auto is_for_worker = [&](const Needs& needs) {
    return could_take_part(needs, worker, others, now);
  };
  if (std::ranges::any_of(ready_heads(db, worker.capacity), is_for_worker, &Head::needs) ||
      is_in_a_gang(db, worker.id) || is_light_task_due(db) ||
      std::ranges::any_of(others, [&](const WorkerRecord& other) {
        return may_lose_work_to(db, now, other, worker.capacity);
      })) {
    return true;
  }
  if (!db.exists("SELECT 1 FROM jq_task WHERE state = 'waiting'")) {
    return false;
  }
  const std::string classes = classes_where(db, is_for_worker);
  return is_any_delayed(db, classes) || is_any_woken_by_deadline(db, classes) ||
         ((!others.empty() || are_pools_tended) &&
          is_any_downstream(db, classes, classes_that_can_move(db, others, are_pools_tended),
                            stalled));
}

bool has_work_coming_for_pools(Database& db) {
  if (is_light_task_due(db)) {
    return true;
  }
  if (!db.exists("SELECT 1 FROM jq_task WHERE state = 'waiting'")) {
    return false;
  }
  std::vector<WorkerRecord> others = present_workers(db);
  std::erase_if(others, [](const WorkerRecord& other) {
    return other.machine || is_known_dead(other.process);
  });
  const std::string classes = classes_that_can_move(db, {}, true);
  // The ready tasks of the pools are not moving, or this would not be asked.
  return is_any_delayed(db, classes) || is_any_woken_by_deadline(db, classes) ||
         (!others.empty() &&
          is_any_downstream(db, classes, classes_that_can_move(db, others, false), "[]"));
}

}  // namespace jobq::store
