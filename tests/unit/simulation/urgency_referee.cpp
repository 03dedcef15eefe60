#include "tests/unit/simulation/urgency_referee.hpp"

#include <set>

namespace jobq::simulation {

bool can_surely_make_room(store::Database& db, TaskId urgent) {
  return db.exists(R"sql(
      WITH kept AS (
        SELECT worker, cpus, memory, (gpu_millis + 999) / 1000 AS devices
        FROM sim_open AS r JOIN jq_task AS t ON t.id = task JOIN jq_class AS c ON c.id = r.class
        WHERE priority >= (SELECT priority FROM jq_task WHERE id = :id)
           OR NOT preemptible AND t.id NOT IN (SELECT task FROM jq_checkpoint WHERE NOT discarded)
           OR t.id IN (SELECT task FROM sim_open JOIN jq_worker AS w ON w.id = worker
                       WHERE w.state <> 'live' OR paused IS NOT NULL))
      SELECT 1 FROM jq_task AS t JOIN jq_class AS c ON c.id = class, jq_worker AS w
      WHERE t.id = :id AND gate = 0 AND ranks = 0
        AND w.state = 'live' AND paused IS NULL AND unavailable_gpus IS NULL
        AND c.cpus <= w.cpus - (SELECT total(cpus) FROM kept WHERE worker = w.id)
        AND c.memory <= w.memory - (SELECT total(memory) FROM kept WHERE worker = w.id)
        AND (gpu_millis + 999) / 1000 <= gpu_count - (SELECT total(devices) FROM kept WHERE worker = w.id))sql",
                   {{":id", urgent}});
}

void check_victims(store::Database& db, Referee& referee, std::span<const TaskId> urgent) {
  for (const TaskId task : urgent) {
    const std::vector<TaskId> victims = db.integers(
        "SELECT task FROM jq_event WHERE kind = 'preempted' AND detail = 'by task ' || :id",
        {{":id", task}});
    if (victims.empty()) {
      continue;
    }
    referee.saw("room made among endless tasks");
    require(db.exists("SELECT 1 FROM sim_open WHERE task = :id", {{":id", task}}),
            "tasks gave way to it, but it has not started", task);
    require(std::set(victims.begin(), victims.end()).size() == victims.size(),
            "one task gave way to it twice", task);
    // Any one victim frees a CPU.
    require(victims.size() == 1 || !db.exists(R"sql(
                SELECT 1 FROM jq_task AS t JOIN jq_class AS c ON c.id = class
                WHERE t.id = :id AND (cpus, memory, gpu_millis, ranks, gate) = (1, 0, 0, 0, 0))sql",
                                              {{":id", task}}),
            "several tasks gave way where one would have done", task);
  }
}

}  // namespace jobq::simulation
