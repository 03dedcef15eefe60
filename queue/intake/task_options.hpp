#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "queue/intake/task_request.hpp"

namespace jobq::intake {

/// One of the options of `jq enqueue`, which are also the keys of `--from` and of `spawn`, and what
/// `jq edit` sets.
struct TaskOption {
  enum class Shape : std::uint8_t {
    flag,
    single,
    /// May be repeated; in JSON, an array.
    list,
    /// A list of task ids, or of names in the same file.
    tasks,
    /// `KEY=VALUE`, repeated; in JSON, an object.
    pairs,
  };

  std::string_view name;
  /// What help calls its value.
  std::string_view value;
  std::string_view help;
  Shape shape = Shape::single;
  bool editable = false;
  /// Takes a flag's boolean, one value, or one pair with its `key` set.
  void (*take)(TaskRequest& request, const JsonValue& value) = nullptr;
};

/// In the order of the help.
std::span<const TaskOption> task_options();

/// Null if there is none.
const TaskOption* find_task_option(std::string_view name);

/// Takes a value in JSON's form, or as the string that would follow the option on a command line.
/// Throws UsageError; the caller knows how the option was spelled, and names it.
void set_option(TaskRequest& request, const TaskOption& option, const JsonValue& value);

struct OptionValue {
  const TaskOption* option = nullptr;
  JsonValue value;
};

/// Lays the options of a command line over `spec`. Throws UsageError, naming the option.
TaskRequest request_from(std::span<const OptionValue> values, TaskSpec spec = {});

}  // namespace jobq::intake
