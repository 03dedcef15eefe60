#include "queue/store/runs/claims.hpp"

#include <algorithm>
#include <utility>

#include "queue/store/pools/machines.hpp"
#include "queue/store/runs/checkpoints.hpp"
#include "queue/store/runs/damage.hpp"
#include "queue/store/runs/data_claims.hpp"
#include "queue/store/runs/gang_claims.hpp"
#include "queue/store/runs/gangs.hpp"
#include "queue/store/runs/light_tasks.hpp"
#include "queue/store/runs/runs.hpp"
#include "queue/store/runs/starts.hpp"
#include "queue/store/shared_rows.hpp"
#include "queue/store/tasks/children.hpp"
#include "queue/store/tasks/graph.hpp"

namespace jobq::store {
namespace {

/// The first head at or after this class and gate in the index, without its needs.
std::optional<Head> head_from(Database& db, std::int64_t class_id, std::int64_t gate) {
  Rows row = db.query(R"sql(
      SELECT class, gate, priority, id FROM jq_task INDEXED BY jq_task_ready
      WHERE state = 'ready' AND (class, gate) >= (:class, :gate)
      ORDER BY class, gate, priority DESC, id LIMIT 1)sql",
                      {{":class", class_id}, {":gate", gate}});
  if (!row.next()) {
    return std::nullopt;
  }
  return Head{.class_id = row.integer("class"),
              .gate = row.integer("gate"),
              .place = {.priority = row.small("priority"), .task = row.integer("id")}};
}

/// For a dedicated machine, whose task need not be the next in line. Empty unless it is ready.
std::vector<Head> head_of_task(Database& db, TaskId task) {
  Rows row =
      db.query("SELECT class, gate, priority FROM jq_task WHERE id = :id AND state = 'ready'",
               {{":id", task}});
  if (!row.next()) {
    return {};
  }
  return {{.class_id = row.integer("class"),
           .gate = row.integer("gate"),
           .place = {.priority = row.small("priority"), .task = task},
           .needs = needs_unless_damaged(db, row.integer("class")).value_or(Needs())}};
}

/// Fails a task that was to start from another's checkpoint, if there turns out to be none.
bool fail_without_seed(Writer& writer, TaskId task) {
  const std::optional<TaskId> source = missing_seed(writer.db, task);
  if (source) {
    end_task(writer, task, TaskState::failed,
             "task " + std::to_string(*source) + " has no checkpoint to start from");
  }
  return source.has_value();
}

/// Only as many workers keep room for a task as it needs, so that the others go on working. Another
/// joins in once all its own runs have started since then, which shows that it would have had the
/// room sooner.
bool may_reserve(Database& db, const Head& head, const WorkerRecord& worker,
                 std::span<const WorkerRecord> others) {
  if (worker.reserved_for == head.place.task) {
    return true;
  }
  int kept = 0;
  for (const WorkerRecord& other : others) {
    if (other.reserved_for == head.place.task &&
        db.exists(R"sql(
        SELECT 1 FROM jq_run WHERE worker = :worker AND outcome IS NULL AND started_at_ms <= :since)sql",
                  {{":worker", worker.id}, {":since", other.reserved_at}})) {
      kept += ranks_that_fit(head.needs, other.capacity, other.unavailable_gpus);
    }
  }
  return kept < head.needs.processes();
}

/// Empty if the task cannot start now.
std::vector<Seat> seat_alone(Database& db, const Head& head, const WorkerRecord& worker,
                             Room& room) {
  auto gpus = room.offer(head.place, head.needs,
                         may_reserve(db, head, worker, workers_reserving(db, head.place.task)));
  if (!gpus) {
    return {};
  }
  return {{.worker = worker.id, .gpus = std::move(*gpus)}};
}

/// The same for a task with ranks.
std::vector<Seat> seat_with_partners(Writer& writer, const Head& head, const WorkerRecord& worker,
                                     Room& room, const Promises& promises) {
  std::vector<WorkerRecord> others = other_workers(writer.db, worker.id);
  std::erase_if(others, [&](const WorkerRecord& other) {
    return promises.are_on(other.id) || is_too_old_for(writer.db, other.id, head.place.task);
  });
  const std::vector<WorkerRecord> partners = ready_partners(
      head.needs, worker, fellows_of(writer.db, worker, head.place.task, others), writer.now());
  if (!could_seat_ranks(head.needs, worker, partners)) {
    return {};
  }
  std::vector<Seat> seats = seat_ranks(writer.db, head.place, head.needs, worker, room, partners);
  if (seats.empty() && may_reserve(writer.db, head, worker, partners)) {
    room.reserve_ranks(head.place, head.needs);
  }
  return seats;
}

/// The starts for this worker; none if the task cannot start now. Other workers find their ranks at
/// their next exchange.
std::vector<protocol::Start> claim(Writer& writer, const Head& head, const Program& program,
                                   const WorkerRecord& worker, Room& room,
                                   const Promises& promises) {
  const TaskId task = head.place.task;
  const bool has_ranks = head.needs.ranks > 0;
  const std::vector<Seat> seats = has_ranks
                                      ? seat_with_partners(writer, head, worker, room, promises)
                                      : seat_alone(writer.db, head, worker, room);
  if (seats.empty()) {
    return {};
  }
  RunId run = has_ranks ? open_gang(writer, task, seats) : open_runs(writer, task, seats);
  const std::vector<Input> inputs = inputs_of(writer.db, task);
  pin_given_checkpoints(writer.db, task, inputs);
  std::vector<protocol::Start> starts;
  for (const Seat& seat : seats) {
    if (seat.worker == worker.id) {
      starts.push_back(describe_start(writer.db, run, program, inputs));
    }
    ++run.rank;
  }
  return starts;
}

/// Claims the task if it can. Returns the next of its line to try, unless that line is blocked.
std::optional<Place> offer_head(Writer& writer, const Head& head, const WorkerRecord& worker,
                                Room& room, const Promises& promises, Claims& claims) {
  const TaskId task = head.place.task;
  const std::optional<Program> program = program_or_fail(writer, task);
  if (program && !fail_without_seed(writer, task)) {
    if (gate_room(writer.db, head.gate).value_or(1) <= promises.slots_in(head.gate) ||
        promises.would_be_broken_by(writer.db, task, worker.id)) {
      return std::nullopt;
    }
    const DataVerdict verdict = judge_by_data(writer, head, *program, worker, room);
    if (verdict == DataVerdict::never) {
      return next_for_old_worker(writer.db, head);
    }
    if (verdict == DataVerdict::leave) {
      claims.should_look_again = true;
      return std::nullopt;
    }
    std::vector<protocol::Start> starts = claim(writer, head, *program, worker, room, promises);
    if (starts.empty()) {
      return std::nullopt;
    }
    std::ranges::move(starts, std::back_inserter(claims.starts));
  }
  const std::optional<Head> next = head_from(writer.db, head.class_id, head.gate);
  if (!next || next->class_id != head.class_id || next->gate != head.gate) {
    return std::nullopt;
  }
  return next->place;
}

void ask_for_turn(Database& db, const Room& room, const WorkerRecord& worker, Claims& claims) {
  const std::optional<Needs> needs = room.waiting_for_turn();
  if (!needs) {
    return;
  }
  const bool may_spread = needs->ranks > 1 && !other_workers(db, worker.id).empty();
  claims.gpus_wanted = may_spread ? 1 : needs->devices();
  const std::set<std::string> out_of_reach = gpus_out_of_reach(worker);
  for (const Gpu& gpu : worker.capacity.gpus) {
    if (suits(gpu, *needs) && !out_of_reach.contains(gpu.id)) {
      claims.suitable_gpus.insert(gpu.id);
    }
  }
}

}  // namespace

std::optional<TaskId> missing_seed(Database& db, TaskId task) {
  const std::optional<TaskId> source =
      db.integer("SELECT from_checkpoint FROM jq_task WHERE id = :id", {{":id", task}});
  if (!source || latest_checkpoint(db, task) ||
      latest_checkpoint(db, owner_of_files(db, *source))) {
    return std::nullopt;
  }
  return source;
}

std::vector<Head> ready_heads(Database& db, const Capacity& capacity) {
  return ready_heads(db, [&](const Needs& needs) { return could_ever_fit(needs, capacity); });
}

std::vector<Head> ready_heads(Database& db, const std::function<bool(const Needs&)>& is_wanted) {
  std::vector<Head> heads;
  std::optional<Head> head = head_from(db, 0, 0);
  while (head) {
    const std::optional<Needs> needs = needs_unless_damaged(db, head->class_id);
    if (!needs || is_wanted(*needs)) {
      head->needs = needs.value_or(Needs());
      heads.push_back(*head);
      head = head_from(db, head->class_id, head->gate + 1);
    } else {
      head = head_from(db, head->class_id + 1, 0);
    }
  }
  return heads;
}

Claims claim_tasks(Writer& writer, const WorkerRecord& worker, Promises promises) {
  const auto is_behind = [](const Head& left, const Head& right) {
    return right.place.is_ahead_of(left.place);
  };
  const std::optional<TaskId> only = dedicated_task(writer.db, worker);
  std::vector<Head> heads =
      only ? head_of_task(writer.db, *only) : ready_heads(writer.db, worker.capacity);
  if (heads.empty()) {
    return {};
  }
  std::ranges::make_heap(heads, is_behind);
  Room room(worker.capacity, allotments_of(writer.db, worker.id), worker.unavailable_gpus);
  room.expect_all_but(gpus_out_of_reach(worker));

  const std::optional<int> least_priority =
      priority_of_successors(writer.db, worker.capacity.pool, writer.now());

  Claims claims;
  while (!heads.empty()) {
    std::ranges::pop_heap(heads, is_behind);
    Head head = std::move(heads.back());
    heads.pop_back();
    if (head.place.priority < least_priority && !head.needs.is_light()) {
      continue;
    }
    promises.keep_ahead_of(writer.db, head.place, worker.id, room);

    const std::optional<Place> next = offer_head(writer, head, worker, room, promises, claims);
    if (!only && next) {
      head.place = *next;
      heads.push_back(std::move(head));
      std::ranges::push_heap(heads, is_behind);
    }
  }
  claims.reserved_for = room.reserved_for();
  // With no count, these are set aside. Otherwise a colleague who waits would get the victims'
  // GPUs.
  claims.suitable_gpus = promises.gpus_on(writer.db, worker.id);
  if (claims.suitable_gpus.empty()) {
    ask_for_turn(writer.db, room, worker, claims);
  }
  return claims;
}

}  // namespace jobq::store
