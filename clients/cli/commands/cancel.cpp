#include <format>

#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/follow/stops.hpp"
#include "clients/cli/follow/waiter.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"

namespace jobq::cli {
namespace {

int cancel(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  store::Store& store = context.store();
  store::Changes changes = store::cancel_tasks(store, selection);
  std::erase_if(changes.untouched,
                [](const store::Untouched& task) { return task.state == TaskState::cancelled; });
  const int status = report_changes(changes, selection, {"cancel", "cancelled"});

  store::Watch watch(store, changes.changed);
  if (!arguments.has("no-wait") && !await_end(store, watch, time_to_stop(store))) {
    warn(
        std::format("the cancel is recorded, but no worker has confirmed the end of task {}; "
                    "see 'jq workers'",
                    display::describe_ids(watch.first_in(TaskState::running, 1000))));
  }
  return status;
}

}  // namespace

Command cancel_command() {
  return {
      .syntax = {.name = "cancel",
                 .summary = "cancel tasks, and stop the running ones",
                 .details = "A running task gets SIGTERM, and SIGKILL after its grace. This waits "
                            "until its processes are gone. Children are cancelled too, and tasks "
                            "that needed a cancelled one to succeed are skipped.",
                 .operands = selection_operands(),
                 .options = selection_options() + Options{no_wait_option()},
                 .examples = {{"jq cancel 7 10-20", ""},
                              {"jq cancel --group sweep --state ready", "Spare what has started"}}},
      .run = cancel};
}

}  // namespace jobq::cli
