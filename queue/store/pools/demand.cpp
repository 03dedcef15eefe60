#include "queue/store/pools/demand.hpp"

#include <algorithm>

#include "queue/store/pools/pool_history.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/cancel.hpp"
#include "queue/store/tasks/graph.hpp"

namespace jobq::store {
namespace {

/// If a machine turns out to hold more, the next look sees the rest.
constexpr int most_tasks_per_machine = 64;

std::optional<ReadyClass> read_line(Database& db, std::int64_t class_id, std::int64_t least_gate,
                                    int most_tasks) {
  Rows row = db.query(R"sql(
      SELECT gate, priority, id FROM jq_task INDEXED BY jq_task_ready
      WHERE state = 'ready' AND class = :class AND gate >= :gate
      ORDER BY gate, priority DESC, id LIMIT :limit)sql",
                      {{":class", class_id}, {":gate", least_gate}, {":limit", most_tasks}});
  if (!row.next()) {
    return std::nullopt;
  }
  ReadyClass line{.class_id = class_id,
                  .gate = row.integer("gate"),
                  .place = {.priority = row.small("priority"), .task = row.integer("id")}};
  for (bool more = true; more && row.integer("gate") == line.gate; more = row.next()) {
    line.tasks.push_back(row.integer("id"));
  }
  return line;
}

std::optional<Instant> next_due(Database& db) {
  const auto due =
      db.integer("SELECT min(not_before_ms) FROM jq_task WHERE not_before_ms IS NOT NULL");
  const std::optional<Instant> deadline = next_deadline(db);
  return due ? std::min(Instant(Millis(*due)), deadline.value_or(Instant::max())) : deadline;
}

}  // namespace

Demand read_demand(Database& db, const PoolSpec& pool) {
  const int most_tasks = pool.scaling.max * (pool.scaling.dedicated ? 2 : most_tasks_per_machine);
  Demand demand;
  for (const std::int64_t class_id : db.integers(
           "SELECT id FROM jq_class WHERE pool = :pool AND cpus > 0", {{":pool", pool.name}})) {
    const std::optional<Needs> needs = needs_unless_damaged(db, class_id);
    for (auto line = read_line(db, class_id, 0, most_tasks); line && needs;
         line = read_line(db, class_id, line->gate + 1, most_tasks)) {
      line->needs = *needs;
      line->is_given_up = find_refusal(db, class_id).value_or(ProviderRefusal()).lasting;
      line->usual = usual_capacity(db, class_id);
      if (const std::optional<std::int64_t> room = gate_room(db, line->gate)) {
        demand.gate_room[line->gate] = *room;
      }
      demand.lines.push_back(*line);
    }
  }
  std::ranges::sort(demand.lines, [](const ReadyClass& left, const ReadyClass& right) {
    return left.place.is_ahead_of(right.place);
  });
  return demand;
}

std::optional<Instant> wake_delayed_tasks(Store& store) {
  if (next_due(store.database()).value_or(Instant::max()) <= store.clock().now()) {
    Writer writer(store);
    cancel_overdue(writer);
    advance_delayed(writer);
    writer.commit();
  }
  return next_due(store.database());
}

std::int64_t count_tasks_left(Database& db, const std::string& pool) {
  return db
      .integer(R"sql(
      SELECT count(*) FROM jq_task WHERE state IN ('held', 'waiting', 'ready')
        AND class IN (SELECT id FROM jq_class WHERE pool = :pool))sql",
               {{":pool", pool}})
      .value_or(0);
}

}  // namespace jobq::store
