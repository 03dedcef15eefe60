#include "queue/store/tasks/requeue.hpp"

#include <algorithm>
#include <format>

#include "queue/model/interactive_shell.hpp"
#include "queue/store/runs/gang_ends.hpp"

namespace jobq::store {

bool is_interactive_shell(Database& db, TaskId task) {
  return db.exists("SELECT 1 FROM jq_task WHERE id = :id AND instr(command, :start) = 1",
                   {{":id", task}, {":start", std::format(R"(["jobq","{}")", serve_shell_word)}});
}

std::vector<Occupant> read_occupants(Database& db, Instant now) {
  std::vector<Occupant> occupants;
  Rows row = db.query(R"sql(
      SELECT t.id, priority, gate, preemptible, worker, c.cpus, c.gpu_millis, r.started_at_ms,
             iif(instr(requeue_reason, :words) = 1,
                 CAST(substr(requeue_reason, length(:words) + 1) AS INTEGER), 0) AS gives_way_to,
             cancelling OR requeue_reason IS NOT NULL OR stop_at_ms IS NOT NULL AS is_leaving,
             (SELECT at_ms FROM jq_checkpoint WHERE task = t.id AND NOT discarded
              ORDER BY id DESC LIMIT 1) AS saved_at_ms
      FROM jq_run AS r INDEXED BY jq_run_one_open CROSS JOIN jq_task AS t ON t.id = r.task
      CROSS JOIN jq_class AS c ON c.id = r.class LEFT JOIN jq_gang AS g ON g.task = t.id
      WHERE outcome IS NULL ORDER BY r.task)sql",
                      {{":words", gave_way_words}});
  while (row.next()) {
    const Place place{.priority = row.small("priority"), .task = row.integer("id")};
    if (occupants.empty() || occupants.back().place.task != place.task) {
      occupants.push_back(
          {.place = place,
           .gate = row.integer("gate"),
           .is_leaving = row.flag("is_leaving"),
           .gives_way_to = row.integer("gives_way_to"),
           .is_preemptible = row.flag("preemptible"),
           .is_interactive = is_interactive_shell(db, place.task),
           .has_checkpoint = !row.is_null("saved_at_ms"),
           .unsaved = now - std::max(row.time("saved_at_ms"), row.time("started_at_ms"))});
    }
    Occupant& occupant = occupants.back();
    occupant.workers.insert(row.integer("worker"));
    occupant.cpus += row.integer("cpus");
    occupant.gpu_millis += row.integer("gpu_millis");
  }
  return occupants;
}

void ask_to_requeue(Writer& writer, TaskId task, std::string_view reason) {
  writer.db.run("UPDATE jq_task SET requeue_reason = :reason WHERE id = :id AND state = 'running'",
                {{":reason", reason}, {":id", task}});
  stop_gang(writer, task);  // Ranks that are being stopped are not blamed for falling out of step.
  writer.wake_workers = true;
}

}  // namespace jobq::store
