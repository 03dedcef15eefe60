#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/follow/stops.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int stop_selected(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  const store::Changes changes = store::stop_tasks(context.store(), selection);
  const int status = report_changes(changes, selection, {"stop", "stopped"});
  if (!arguments.has("no-wait")) {
    await_stops(context.store(), changes.changed);
  }
  return status;
}

}  // namespace

Command stop_command() {
  return {
      .syntax =
          {.name = "stop",
           .summary = "end tasks early, without a failure",
           .details =
               "A running task gets SIGTERM, and SIGKILL after its grace. It keeps its checkpoints "
               "and outputs, and ends as skipped, which 'jq wait' counts as fine. Children are "
               "stopped too. Tasks that follow it with --after-any run, and those with --after are "
               "skipped in the same way. 'jq retry' resumes it and brings them back.",
           .operands = selection_operands(),
           .options = selection_options() + Options{no_wait_option()},
           .examples = {{"jq stop 7", "It has learned enough"}, {"jq stop --group sweep", ""}}},
      .run = stop_selected};
}

}  // namespace jobq::cli
