#pragma once

#include <string>
#include <vector>

#include "base/json_value.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/store/database.hpp"
#include "tests/unit/simulation/dice.hpp"

namespace jobq::simulation {

/// Of the only group. It never changes.
inline constexpr int group_limit = 2;

/// Makes up tasks. Each fits the simulated hosts.
class Workload {
 public:
  Workload(Dice& dice, store::Database& db) : dice_(dice), db_(db), is_uniform_(dice.one_in(3)) {}

  /// Up to `most` existing tasks that meet an SQL condition, in order.
  std::vector<TaskId> some_tasks(int most, const char* condition = "1");

  /// Lists of entries, as `spawn` takes them.
  std::string batch();
  std::string children();
  /// One that waits for nothing but room.
  std::string urgent_task(int priority);

 private:
  std::vector<JsonValue> entries();
  JsonValue task();
  void set_needs(JsonValue& entry);

  Dice& dice_;
  store::Database& db_;
  /// Nearly all tasks have the same needs, as in a sweep.
  bool is_uniform_;
};

}  // namespace jobq::simulation
