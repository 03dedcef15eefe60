#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "clients/cli/context.hpp"
#include "queue/model/selection.hpp"

// Everything here throws UsageError for what it cannot read.

namespace jobq::cli {

/// `--group`, `--state`, `--name`, `--tag` and `--all`. A command that gives one of these names
/// another meaning leaves it out, and clears it from the arguments before it reads the selection.
Options selection_options();

/// `7`, `3,4` and `10-20`, any number of them.
Operands selection_operands();

/// Both ends are included, and are the same for a single id.
struct IdRange {
  TaskId first = 0;
  TaskId last = 0;
};

/// Each word holds ids and ranges, parted by commas, spaces or line breaks.
std::vector<IdRange> read_id_ranges(const std::vector<std::string>& words);

/// With no condition given, all tasks. Ids are in order, each once. A range opens the queue, since
/// it stands for the tasks that exist in it; there must be one.
Selection read_selection(const Arguments& arguments, Context& context);

/// For commands that should not take all tasks unless `--all` says so.
Selection require_selection(const Arguments& arguments, Context& context);

inline Operands task_operand() {
  return {.usage = "ID", .least = 1, .most = 1};
}

TaskId read_task_id(std::string_view text);

}  // namespace jobq::cli
