#include "queue/store/read/explain_urgency.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/store/read/workers.hpp"
#include "queue/store/runs/claims.hpp"
#include "queue/store/runs/preemption.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/requeue.hpp"

namespace jobq::store {
namespace {

constexpr std::size_t most_spared_named = 3;

std::vector<Reason> explain_promise(const Promise& promise,
                                    const std::vector<Occupant>& occupants) {
  std::vector<std::string> leavers;
  for (const Occupant& occupant : occupants) {
    const bool is_in_its_way = (promise.gate != 0 && occupant.gate == promise.gate) ||
                               std::ranges::any_of(occupant.workers, [&](WorkerId worker) {
                                 return promise.placement.seating.contains(worker);
                               });
    if (promise.placement.victims.contains(occupant.place.task) ||
        (occupant.is_leaving && is_in_its_way)) {
      leavers.push_back(std::to_string(occupant.place.task));
    }
  }
  if (leavers.empty()) {
    return {};
  }
  const bool is_one = leavers.size() == 1;
  return {{.kind = "preempting",
           .detail = std::format("it starts once task{} {} {} stopped", is_one ? "" : "s",
                                 join(leavers, ", "), is_one ? "has" : "have")}};
}

std::string why_spared(const Occupant& occupant) {
  const TaskId task = occupant.place.task;
  if (occupant.is_interactive) {
    return std::format("task {} is spared since it is an interactive shell", task);
  }
  return std::format("task {} is spared {}; 'jq requeue {}' stops it anyway", task,
                     occupant.has_checkpoint
                         ? "until its next checkpoint, since it has not saved for " +
                               format_duration(occupant.unsaved)
                         : "since it has no checkpoint of its own",
                     task);
}

/// The first in line for one of the workers, if that is another task.
std::optional<TaskId> first_ahead(Database& db, const std::vector<WorkerRecord>& workers,
                                  const Candidate& task) {
  Place first = task.place;
  for (const WorkerRecord& worker : workers) {
    for (const Head& head : ready_heads(db, worker.capacity)) {
      if (head.place.is_ahead_of(first) &&
          (head.gate == task.gate || gate_room(db, head.gate).value_or(1) > 0)) {
        first = head.place;
      }
    }
  }
  return first.task == task.place.task ? std::nullopt : std::optional(first.task);
}

/// `lower` are the tasks of lower priority that are in its way.
std::vector<Reason> explain_sparing(Database& db, const std::vector<WorkerRecord>& workers,
                                    const Candidate& task, const std::vector<Occupant>& lower) {
  std::vector<Reason> reasons;
  const auto add = [&](std::string detail) {
    reasons.push_back({.kind = "no-victim", .detail = std::move(detail)});
  };
  const TaskId id = task.place.task;
  if (lower.empty()) {
    add(
        std::format("no task in its way has a priority below its {}; raise that with "
                    "'jq edit {} --priority N'",
                    task.place.priority, id));
    return reasons;
  }
  for (const Occupant& occupant : lower) {
    if (occupant.would_lose_progress() && reasons.size() < most_spared_named) {
      add(why_spared(occupant));
    }
  }
  if (const std::optional<TaskId> ahead = first_ahead(db, workers, task)) {
    add(std::format("task {} is ahead of it in line, and has first claim on any room that it made",
                    *ahead));
  } else if (reasons.empty()) {
    add("stopping all the tasks of lower priority would not let it start");
  }
  return reasons;
}

}  // namespace

std::vector<Reason> explain_urgency(Store& store, const Candidate& task) {
  Database& db = store.database();
  const Instant now = store.clock().now();
  std::vector<WorkerRecord> workers = running_workers(store);
  std::vector<Occupant> occupants = read_occupants(db, now);
  for (const Promise& promise : plan_room(db, now, workers, occupants)) {
    if (promise.place.task == task.place.task) {
      return explain_promise(promise, occupants);
    }
  }
  std::erase_if(workers, [&](const WorkerRecord& worker) {
    return !could_ever_fit(task.needs, worker.capacity);
  });
  const bool is_at_limit = gate_room(db, task.gate).value_or(1) <= 0;
  std::erase_if(occupants, [&](const Occupant& occupant) {
    return (!is_at_limit || occupant.gate != task.gate) &&
           std::ranges::none_of(workers, [&](const WorkerRecord& worker) {
             return occupant.workers.contains(worker.id);
           });
  });
  if (workers.empty() || occupants.empty()) {
    return {};
  }
  std::erase_if(occupants, [&](const Occupant& occupant) {
    return occupant.place.priority >= task.place.priority || occupant.is_leaving ||
           occupant.cpus == 0;
  });
  return explain_sparing(db, workers, task, occupants);
}

}  // namespace jobq::store
