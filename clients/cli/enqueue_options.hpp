#pragma once

#include <vector>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "queue/intake/task_options.hpp"

// The table of queue/intake/task_options.hpp on a command line.

namespace jobq::cli {

Option command_line_option(const intake::TaskOption& option);

Options enqueue_options();

/// Those of the arguments that are in the table, in order. Throws UsageError for a key given twice.
std::vector<intake::OptionValue> read_option_values(const Arguments& arguments);

/// The options and the command. Throws UsageError.
intake::TaskRequest read_task_request(const Arguments& arguments);

}  // namespace jobq::cli
