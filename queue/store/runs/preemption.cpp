#include "queue/store/runs/preemption.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "queue/store/pools/machines.hpp"
#include "queue/store/runs/claims.hpp"
#include "queue/store/runs/gang_claims.hpp"
#include "queue/store/runs/light_tasks.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/requeue.hpp"

namespace jobq::store {
namespace {

/// Those further back have their turn when these have started.
constexpr int most_foreseen = 128;

std::optional<std::int64_t> lowest_urgent_priority(Database& db) {
  return db.integer(R"sql(
      SELECT min(priority) FROM jq_task INDEXED BY jq_task_urgent
      WHERE preempt AND state = 'ready')sql");
}

/// False too for one that a claim would fail or pass over, whatever room there was.
bool is_urgent(Database& db, const Head& head, Instant now) {
  return db.exists("SELECT 1 FROM jq_task WHERE id = :id AND preempt",
                   {{":id", head.place.task}}) &&
         !missing_seed(db, head.place.task) &&
         head.place.priority >= priority_of_successors(db, head.needs.pool, now);
}

/// Each worker that could run the task alone, and then each set that could share its ranks.
std::vector<Site> sites_for(Database& db, const Head& head, std::vector<WorkerRecord> workers) {
  const TaskId task = head.place.task;
  std::erase_if(workers, [&](const WorkerRecord& worker) {
    return ranks_that_fit(head.needs, worker.capacity, gpus_out_of_reach(worker)) == 0 ||
           dedicated_task(db, worker).value_or(task) != task;
  });
  std::vector<Site> sites;
  for (const WorkerRecord& worker : workers) {
    if (ranks_that_fit(head.needs, worker.capacity, gpus_out_of_reach(worker)) ==
        head.needs.processes()) {
      sites.push_back({worker.id});
    }
  }
  for (std::set<WorkerId> joined; const WorkerRecord& worker : workers) {
    if (head.needs.ranks < 2 || joined.contains(worker.id)) {
      continue;
    }
    std::vector<WorkerRecord> others = fellows_of(db, worker, task, workers);
    std::erase_if(others, [&](const WorkerRecord& other) { return other.id == worker.id; });
    const std::vector<WorkerRecord> partners = possible_partners(head.needs, worker, others);
    if (!partners.empty() && could_seat_ranks(head.needs, worker, partners)) {
      Site& site = sites.emplace_back(1, worker.id);
      std::ranges::transform(partners, std::back_inserter(site), &WorkerRecord::id);
      joined.insert(site.begin(), site.end());
    }
  }
  return sites;
}

Contender contender_of(Database& db, const Head& head, const std::vector<WorkerRecord>& workers,
                       Instant now) {
  Contender task{.place = head.place,
                 .needs = head.needs,
                 .is_urgent = is_urgent(db, head, now),
                 .gate = head.gate,
                 .slots = gate_room(db, head.gate),
                 .sites = sites_for(db, head, workers)};
  for (const WorkerRecord& worker : workers) {
    if (worker.reserved_for == head.place.task) {
      task.reservers.insert(worker.id);
    }
  }
  return task;
}

/// The ready task that follows a head in its class.
std::optional<Place> place_after(Database& db, const Head& head) {
  for (const char* sql : {R"sql(
           SELECT priority, id FROM jq_task INDEXED BY jq_task_ready
           WHERE state = 'ready' AND class = :class AND gate = :gate
             AND priority = :priority AND id > :id ORDER BY id LIMIT 1)sql",
                          R"sql(
           SELECT priority, id FROM jq_task INDEXED BY jq_task_ready
           WHERE state = 'ready' AND class = :class AND gate = :gate
             AND priority < :priority AND id <> :id ORDER BY priority DESC, id LIMIT 1)sql"}) {
    if (Rows row = db.query(sql, {{":class", head.class_id},
                                  {":gate", head.gate},
                                  {":priority", head.place.priority},
                                  {":id", head.place.task}});
        row.next()) {
      return Place{.priority = row.small("priority"), .task = row.integer("id")};
    }
  }
  return std::nullopt;
}

/// False only if no victim could be chosen, and no room or slot needs to be kept.
bool is_worth_planning(Database& db, const std::vector<Occupant>& occupants) {
  const std::optional<std::int64_t> highest = db.integer(R"sql(
      SELECT max(priority) FROM jq_task INDEXED BY jq_task_urgent
      WHERE preempt AND state = 'ready')sql");
  // A victim may have left its group's slot to a task that only another worker can start.
  return db.exists(R"sql(
             SELECT 1 FROM jq_task INDEXED BY jq_task_urgent_in_group
             WHERE preempt AND state = 'ready' AND gate <> 0)sql") ||
         std::ranges::any_of(occupants, [&](const Occupant& occupant) {
           return occupant.is_leaving ||
                  (occupant.place.priority < highest && !occupant.would_lose_progress());
         });
}

/// A victim's GPU passes to the urgent task, even if a colleague is next on it. A shared one does
/// not, or urgent shares that overlap would keep it for ever.
Room room_for_urgent_tasks(Database& db, const WorkerRecord& worker) {
  std::vector<Allotment> running = allotments_of(db, worker.id);
  std::set<std::string> unavailable = worker.unavailable_gpus;
  for (const Allotment& run : running) {
    for (const std::string& gpu : run.gpus) {
      if (run.needs.gpu_millis >= whole_gpu && worker.gpu_holders.contains(gpu)) {
        unavailable.erase(gpu);
      }
    }
  }
  Room room(worker.capacity, std::move(running), std::move(unavailable));
  room.expect_all_but(gpus_out_of_reach(worker));
  return room;
}

/// False once its task has started.
bool is_open(Database& db, const Promise& promise) {
  return db.exists("SELECT 1 FROM jq_task WHERE id = :id AND state = 'ready'",
                   {{":id", promise.place.task}});
}

}  // namespace

std::vector<Promise> plan_room(Database& db, Instant now, std::vector<WorkerRecord> workers,
                               std::vector<Occupant> occupants) {
  std::erase_if(workers, [&](const WorkerRecord& worker) {
    return worker.state != WorkerState::live || !is_ready(worker, now);
  });
  std::map<WorkerId, Room> rooms;
  for (const WorkerRecord& worker : workers) {
    rooms.emplace(worker.id, room_for_urgent_tasks(db, worker));
  }
  Forecast forecast(std::move(rooms), std::move(occupants));

  const std::optional<std::int64_t> lowest = lowest_urgent_priority(db);
  const auto is_behind = [](const Head& left, const Head& right) {
    return right.place.is_ahead_of(left.place);
  };
  std::vector<Head> heads = ready_heads(db, [](const Needs& needs) { return !needs.is_light(); });
  std::ranges::make_heap(heads, is_behind);
  std::vector<Promise> promises;
  for (int foreseen = 0;
       !heads.empty() && heads.front().place.priority >= lowest && foreseen < most_foreseen;) {
    std::ranges::pop_heap(heads, is_behind);
    Head head = std::move(heads.back());
    heads.pop_back();
    const Contender task = contender_of(db, head, workers, now);
    std::optional<Placement> placement = forecast.offer(task);
    if (!placement) {
      continue;
    }
    ++foreseen;
    if (task.is_urgent) {
      promises.push_back({.place = task.place,
                          .gate = task.slots ? task.gate : 0,
                          .placement = std::move(*placement)});
    }
    if (const std::optional<Place> next = place_after(db, head)) {
      head.place = *next;
      heads.push_back(std::move(head));
      std::ranges::push_heap(heads, is_behind);
    }
  }
  return promises;
}

void Promises::keep_ahead_of(Database& db, Place place, WorkerId worker, Room& room) {
  for (; next_ < promises_.size() && promises_[next_].place.is_ahead_of(place); ++next_) {
    if (is_open(db, promises_[next_])) {
      const Seating& seating = kept_.emplace_back(promises_[next_]).placement.seating;
      if (const auto here = seating.find(worker); here != seating.end()) {
        std::ranges::for_each(here->second, [&](const Allotment& rank) { room.hold(rank); });
      }
    }
  }
}

std::int64_t Promises::slots_in(std::int64_t gate) const {
  return gate == 0 ? 0 : std::ranges::count(kept_, gate, &Promise::gate);
}

bool Promises::are_on(WorkerId worker) const {
  return std::ranges::any_of(
      kept_, [&](const Promise& promise) { return promise.placement.seating.contains(worker); });
}

bool Promises::would_be_broken_by(Database& db, TaskId task, WorkerId worker) const {
  const auto is_here = [&](const Promise& promise) {
    return promise.placement.seating.contains(worker);
  };
  const auto own = std::ranges::find_if(
      promises_, [&](const Promise& promise) { return promise.place.task == task; });
  return own != promises_.end() && !is_here(*own) &&
         std::any_of(own + 1, promises_.end(),
                     [&](const Promise& later) { return is_here(later) && is_open(db, later); });
}

std::set<std::string> Promises::gpus_on(Database& db, WorkerId worker) const {
  std::set<std::string> gpus;
  for (const Promise& promise : promises_) {
    const auto here = promise.placement.seating.find(worker);
    if (here != promise.placement.seating.end() && is_open(db, promise)) {
      for (const Allotment& rank : here->second) {
        gpus.insert(rank.gpus.begin(), rank.gpus.end());
      }
    }
  }
  return gpus;
}

Promises make_room(Writer& writer, const protocol::Request& request) {
  if (!lowest_urgent_priority(writer.db)) {
    return Promises();
  }
  std::vector<Occupant> occupants = read_occupants(writer.db, writer.now());
  if (!is_worth_planning(writer.db, occupants)) {
    return Promises();
  }
  std::vector<WorkerRecord> workers = present_workers(writer.db);
  // Its row still has what it said the time before.
  if (const auto caller = std::ranges::find(workers, request.worker, &WorkerRecord::id);
      caller != workers.end()) {
    caller->sequence = request.sequence.value_or(0);
    caller->seen_at = writer.now();
    caller->paused = request.paused;
    caller->unavailable_gpus = request.unavailable_gpus;
    caller->gpu_holders = request.gpu_holders;
  }
  std::vector<Promise> promises =
      plan_room(writer.db, writer.now(), std::move(workers), std::move(occupants));
  for (const Promise& promise : promises) {
    const std::string urgent = std::to_string(promise.place.task);
    for (const TaskId victim : promise.placement.victims) {
      writer.note("preempted", "by task " + urgent, victim);
      ask_to_requeue(writer, victim, std::string(gave_way_words) + urgent);
    }
  }
  return Promises(std::move(promises));
}

}  // namespace jobq::store
