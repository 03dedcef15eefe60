#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "queue/store/records.hpp"
#include "queue/store/runs/preemption.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// The next in line among the ready tasks that have the same needs and the same group limit. If it
/// cannot start, none of them can, so a claim costs the same with a million waiting as with ten.
struct Head {
  std::int64_t class_id = 0;
  std::int64_t gate = 0;
  Place place;
  Needs needs;
};

/// Of every class that could ever fit `capacity`, or that is damaged, so that a claim fails it.
std::vector<Head> ready_heads(Database& db, const Capacity& capacity);
std::vector<Head> ready_heads(Database& db, const std::function<bool(const Needs&)>& is_wanted);

/// The task whose checkpoint this one was to start from, if there turns out to be none.
std::optional<TaskId> missing_seed(Database& db, TaskId task);

struct Claims {
  std::vector<protocol::Start> starts;
  std::optional<TaskId> reserved_for;
  /// See Reply.
  int gpus_wanted = 0;
  std::set<std::string> suitable_gpus;
  /// It has left a task to a worker that has the task's data.
  bool should_look_again = false;
};

/// Opens runs for as many ready tasks as `worker` has room for.
Claims claim_tasks(Writer& writer, const WorkerRecord& worker, Promises promises);

}  // namespace jobq::store
