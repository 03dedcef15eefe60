#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/pool.hpp"
#include "queue/model/schedule.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

/// The ready tasks that have the same needs and the same group limit.
struct ReadyClass {
  std::int64_t class_id = 0;
  std::int64_t gate = 0;
  Needs needs;
  /// Of the first.
  Place place;
  /// The first of them, up to more than the pool could start at once.
  std::vector<TaskId> tasks;
  /// The pool has given up making machines for them.
  bool is_given_up = false;
  /// What a machine that is made for them is likely to have.
  std::optional<Capacity> usual;
};

struct Demand {
  /// The most urgent first.
  std::vector<ReadyClass> lines;
  /// How many more tasks each group with a limit may start.
  std::map<std::int64_t, std::int64_t> gate_room;
};

/// It costs the same with a million tasks waiting as with a few thousand.
Demand read_demand(Database& db, const PoolSpec& pool);

/// Makes the delayed tasks ready that are due. Workers do that too, but there may be none. Returns
/// when the next is due.
std::optional<Instant> wake_delayed_tasks(Store& store);

/// How many are ready, waiting or held.
std::int64_t count_tasks_left(Database& db, const std::string& pool);

}  // namespace jobq::store
