#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/json_value.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli {

/// Tasks side by side, as `jq table` shows them.
struct Comparison {
  /// In the order of the columns, which is also that of their claim to a name.
  enum class Source : std::uint8_t { task, param, result, metric };

  struct Field {
    Source source = Source::task;
    /// No other field has it.
    std::string name;
    std::map<TaskId, JsonValue> values;

    /// Null for a task that has none.
    [[nodiscard]] const JsonValue& of(TaskId task) const;
  };

  std::vector<TaskId> tasks;
  std::vector<Field> fields;
  /// Among `tasks`, in order of id.
  std::vector<TaskId> sweeps;
};

Comparison compare_tasks(store::Store& store, std::span<const TaskId> tasks);

}  // namespace jobq::cli
