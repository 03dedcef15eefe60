#include "queue/store/read/explain_line.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/container_command.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/workers.hpp"
#include "queue/store/runs/claims.hpp"
#include "queue/store/runs/data_claims.hpp"
#include "queue/store/runs/gang_claims.hpp"
#include "queue/store/shared_rows.hpp"

namespace jobq::store {
namespace {

constexpr std::size_t most_workers_named = 8;
constexpr std::size_t most_tasks_named = 5;
/// Counting a million tasks would take longer than the answer is worth.
constexpr std::int64_t most_counted = 1000;

/// "task 3", "tasks 3, 4 and 7 more"; empty if none holds any of `resource`.
std::string holders_of(Resource resource, const std::vector<Allotment>& running) {
  std::vector<std::string> ids;
  for (std::set<TaskId> named; const Allotment& run : running) {
    if ((resource != Resource::gpus || !run.gpus.empty()) &&
        (resource != Resource::memory || run.needs.memory > 0) &&
        named.insert(run.place.task).second) {
      ids.push_back(std::to_string(run.place.task));
    }
  }
  const std::size_t count = ids.size();
  ids.resize(std::min(count, most_tasks_named));
  if (count <= 1) {
    return count == 0 ? "" : "task " + ids[0];
  }
  return "tasks " + join(ids, ", ") +
         (count > ids.size() ? std::format(" and {} more", count - ids.size()) : "");
}

/// "; GPU 0, 1 are held by ada; GPU 2 is kept for bob".
std::string describe_turns(const WorkerRecord& worker) {
  std::map<std::string, std::vector<std::string>> gpus_of;
  for (const auto& [gpu, holder] : worker.gpu_holders) {
    gpus_of[holder].push_back(gpu);
  }
  std::string text;
  for (const auto& [holder, gpus] : gpus_of) {
    text +=
        std::format("; GPU {} {} {}", join(gpus, ", "), gpus.size() == 1 ? "is" : "are", holder);
  }
  return text;
}

Reason explain_lack(const WorkerRecord& worker, const std::vector<Allotment>& running,
                    const Candidate& task, Resource lacking) {
  std::string detail =
      std::format("{} does not have {} free", describe(worker), describe_need(task.needs, lacking));
  const std::string holders = holders_of(lacking, running);
  if (!holders.empty()) {
    detail += ": it is running " + holders;
  }
  const std::string turns = lacking == Resource::gpus ? describe_turns(worker) : "";
  detail += turns;
  const std::set<std::string> unavailable = gpus_out_of_reach(worker);
  if (lacking == Resource::gpus && !unavailable.empty()) {
    detail += std::format("; GPU {} {} in other hands or paused (see 'jq events --worker {}')",
                          join({unavailable.begin(), unavailable.end()}, ", "),
                          unavailable.size() == 1 ? "is" : "are", worker.id);
  }
  if (worker.reserved_for == task.place.task) {
    detail += "; it is keeping room for this task";
  }
  return {.kind = holders.empty() && turns.empty() ? "gpu-unavailable" : "busy", .detail = detail};
}

Reason explain_worker(Store& store, const WorkerRecord& worker, const Candidate& task) {
  const std::string who = describe(worker);
  const Instant now = store.clock().now();
  if (worker.state == WorkerState::draining) {
    return {.kind = "worker-draining",
            .detail = who + " is draining; 'jq drain --undo' takes that back"};
  }
  if (is_silent(worker, now)) {
    return {.kind = "worker-silent",
            .detail = who + " has been silent for " + format_duration(now - worker.seen_at)};
  }
  if (!worker.paused.empty()) {
    return {.kind = "worker-paused", .detail = who + " is paused: " + worker.paused};
  }
  if (is_too_old_for(store.database(), worker.id, task.place.task)) {
    return {.kind = "worker-outdated",
            .detail = who + " is too old for its options; upgrade jobq there"};
  }
  const std::vector<Allotment> running = allotments_of(store.database(), worker.id);
  if (const auto lacking =
          Room(worker.capacity, running, worker.unavailable_gpus).lacks(task.needs)) {
    return explain_lack(worker, running, task, *lacking);
  }
  if (worker.reserved_for && worker.reserved_for != task.place.task) {
    return {.kind = "reserved",
            .detail = std::format("{} is keeping room for task {}", who, *worker.reserved_for)};
  }
  if (task.needs.ranks > 1) {
    const auto free = room_of(store.database(), worker, task.place)
                          .take_ranks(task.place, task.needs, task.needs.ranks);
    const char* kept = worker.reserved_for ? ", and is keeping room for this task" : "";
    return {.kind = "free",
            .detail = std::format("{} has room for {} of its ranks{}{}", who, free.size(), kept,
                                  describe_turns(worker))};
  }
  return {.kind = "free", .detail = who + " has room for it"};
}

/// `workers` could each hold a rank.
Reason explain_ranks(const Needs& needs, const std::vector<WorkerRecord>& workers, Instant now) {
  const std::string together = std::format("its {} ranks start together", needs.ranks);
  for (const WorkerRecord& worker : workers) {
    std::vector<WorkerRecord> others = workers;
    std::erase_if(others, [&](const WorkerRecord& other) {
      return other.id == worker.id || !other.paused.empty() || is_silent(other, now);
    });
    if (worker.state == WorkerState::live && worker.paused.empty() && !is_silent(worker, now) &&
        could_seat_ranks(needs, worker, possible_partners(needs, worker, others))) {
      return {.kind = "ranks", .detail = together + ", when there is room for them all"};
    }
  }
  return {
      .kind = "ranks",
      .detail = together + ", and too few workers or GPUs are available; no room is kept for it",
      .lasting = true};
}

/// Of the ready tasks that could run on one of `workers`.
std::int64_t count_ahead(Database& db, const std::vector<WorkerRecord>& workers, Place place) {
  std::set<std::pair<std::int64_t, std::int64_t>> counted_lines;
  std::int64_t ahead = 0;
  for (const WorkerRecord& worker : workers) {
    for (const Head& head : ready_heads(db, worker.capacity)) {
      if (head.place.is_ahead_of(place) && counted_lines.emplace(head.class_id, head.gate).second) {
        ahead += db.integer(R"sql(
            SELECT count(*) FROM (
              SELECT 1 FROM jq_task INDEXED BY jq_task_ready
              WHERE state = 'ready' AND class = :class AND gate = :gate AND priority > :priority
              UNION ALL
              SELECT 1 FROM jq_task INDEXED BY jq_task_ready
              WHERE state = 'ready' AND class = :class AND gate = :gate AND priority = :priority
                AND id < :id
              LIMIT :limit))sql",
                            {{":class", head.class_id},
                             {":gate", head.gate},
                             {":priority", place.priority},
                             {":id", place.task},
                             {":limit", most_counted - ahead}})
                     .value_or(0);
      }
    }
  }
  return ahead;
}

std::optional<Reason> explain_limit(Database& db, std::int64_t gate) {
  if (gate_room(db, gate).value_or(1) > 0) {
    return std::nullopt;
  }
  Rows row = db.query("SELECT * FROM jq_gate WHERE id = :id", {{":id", gate}});
  row.next();
  return Reason{
      .kind = "limit",
      .detail = std::format("its group '{}' is at its limit of {} at once", row.text("group_name"),
                            counted(row.integer("most_running"), "task"))};
}

/// `jq-worker --until-idle` leaves what it cannot run, and starting it again would not help.
std::string advice_without_workers(Database& db, const Needs& needs) {
  if (const auto latest = db.integer("SELECT id FROM jq_worker ORDER BY id DESC LIMIT 1")) {
    const std::vector<Capacity> last{find_worker(db, *latest).value().capacity};
    if (const auto shortfall = explain_shortfall(needs, last)) {
      return ", and one like the last would not do: it " + *shortfall;
    }
  }
  return std::format("; start one with 'jq-worker{}'", container_option_for(needs));
}

}  // namespace

std::vector<Reason> explain_line(Store& store, const Candidate& task) {
  if (const std::optional<Reason> unfit = explain_unfit(store, task.needs)) {
    return {*unfit};
  }
  std::vector<WorkerRecord> workers = running_workers(store);
  std::erase_if(workers, [&](const WorkerRecord& worker) {
    return !could_ever_fit(task.needs, worker.capacity);
  });
  std::vector<Reason> reasons;
  if (const std::optional<Reason> limit = explain_limit(store.database(), task.gate)) {
    reasons.push_back(*limit);
  } else {
    // A worker that is only busy will come to it in time.
    bool lasting = true;
    for (const WorkerRecord& worker : workers) {
      const Reason& reason = reasons.emplace_back(explain_worker(store, worker, task));
      lasting = lasting && (reason.kind.starts_with("worker-") || reason.kind == "gpu-unavailable");
    }
    reasons.front().lasting = lasting;
    if (reasons.size() > most_workers_named) {
      reasons.resize(most_workers_named);
      reasons.back().detail +=
          std::format("; {} could also run it",
                      counted(std::ssize(workers) - std::ssize(reasons), "more worker"));
    }
    if (task.needs.ranks > 1) {
      reasons.insert(reasons.begin(), explain_ranks(task.needs, workers, store.clock().now()));
    }
  }
  if (const std::int64_t ahead = count_ahead(store.database(), workers, task.place); ahead > 0) {
    reasons.push_back({.kind = "line",
                       .detail = std::format("{}{} {} ahead of it in line",
                                             ahead == most_counted ? "at least " : "",
                                             counted(ahead, "task"), ahead == 1 ? "is" : "are")});
  }
  return reasons;
}

std::optional<Reason> explain_unfit(Store& store, const Needs& needs) {
  std::vector<Capacity> capacities;
  for (const WorkerRecord& worker : running_workers(store)) {
    capacities.push_back(worker.capacity);
  }
  const std::optional<std::string> shortfall = explain_shortfall(needs, capacities);
  if (!shortfall) {
    return std::nullopt;
  }
  if (capacities.empty()) {
    return Reason{.kind = "no-worker",
                  .detail = *shortfall + advice_without_workers(store.database(), needs),
                  .lasting = true};
  }
  const char* room = needs.ranks > 1 ? ", so no room is kept for it" : "";
  return Reason{.kind = "no-fit", .detail = "it " + *shortfall + room, .lasting = true};
}

std::string describe(const WorkerRecord& worker) {
  return std::format("worker {} ({})", worker.id, worker.name);
}

}  // namespace jobq::store
