#pragma once

#include <string_view>

#include "queue/command_line/arguments.hpp"
#include "queue/command_line/syntax.hpp"
#include "queue/model/selection.hpp"

// Everything here throws UsageError for what it cannot read.

namespace jobq {

/// `--group`, `--state`, `--name`, `--tag` and `--all`. A command that gives one of these names
/// another meaning leaves it out, and clears it from the arguments before it reads the selection.
Options selection_options();

/// `7`, `3,4` and `10-20`, any number of them.
Operands selection_operands();

/// With no condition given, all tasks. Ids are in order, each once.
Selection read_selection(const Arguments& arguments);

/// For commands that should not take all tasks unless `--all` says so.
Selection require_selection(const Arguments& arguments);

inline Operands task_operand() {
  return {.usage = "ID", .least = 1, .most = 1};
}

TaskId read_task_id(std::string_view text);

}  // namespace jobq
