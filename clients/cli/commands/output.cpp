#include "base/terminal/script_output.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

int output(const Arguments& arguments, Context& context) {
  const TaskId task = read_task_id(arguments.operands[0]);
  print_value(store::output_folder_of(context.store(), task));
  return 0;
}

}  // namespace

Command output_command() {
  return {.syntax = {.name = "output",
                     .summary = "print the path of a task's output folder",
                     .operands = task_operand(),
                     .examples = {{"ls \"$(jq output 7)\"", ""}}},
          .run = output};
}

}  // namespace jobq::cli
