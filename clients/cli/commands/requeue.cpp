#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/follow/stops.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int requeue_selected(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  const store::Changes changes = store::requeue_tasks(context.store(), selection);
  const int status = report_changes(changes, selection, {"requeue", "requeued"});
  if (!arguments.has("no-wait")) {
    await_stops(context.store(), changes.changed);
  }
  return status;
}

}  // namespace

Command requeue_command() {
  return {
      .syntax = {.name = "requeue",
                 .summary = "have running tasks save and go back in line",
                 .details =
                     "A task gets SIGTERM, and SIGKILL after its grace. It uses no retry, keeps "
                     "its place in line, and resumes from its latest checkpoint. So it starts "
                     "again at once unless another is ahead of it; 'jq hold' keeps it out.",
                 .operands = selection_operands(),
                 .options = selection_options() + Options{no_wait_option()},
                 .examples = {{"jq requeue 7", ""},
                              {"jq edit 7 --gpus 2 && jq requeue 7", "Go on with other settings"}}},
      .run = requeue_selected};
}

}  // namespace jobq::cli
