#include "base/terminal/script_output.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/display/task_page.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int show(const Arguments& arguments, Context& context) {
  const TaskId id = read_task_id(arguments.operands[0]);
  const store::ViewRow task = store::read_task(context.store(), id);
  if (arguments.has("json")) {
    print_json(task.json);
  } else {
    print(task_page(context.store(), task, Screen::of(Stream::out)));
  }
  return 0;
}

}  // namespace

Command show_command() {
  return {.syntax = {.name = "show",
                     .summary = "show a task, with its ranks, attempts, checkpoints and events",
                     .operands = task_operand(),
                     .options = {json_option()},
                     .examples = {{"jq show 7", ""},
                                  {"jq show 7 --json | jq -r .state", "One field, for a script"}}},
          .run = show};
}

}  // namespace jobq::cli
