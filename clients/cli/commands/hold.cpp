#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/follow/stops.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int hold_selected(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  const store::Changes changes = store::hold_tasks(context.store(), selection);
  const int status = report_changes(changes, selection, {"hold", "held"});
  if (!arguments.has("no-wait")) {
    await_stops(context.store(), changes.changed);
  }
  return status;
}

}  // namespace

Command hold_command() {
  return {
      .syntax = {.name = "hold",
                 .summary = "keep tasks from running until they are released",
                 .details =
                     "A running task is stopped as by 'jq requeue'. One without a recent "
                     "checkpoint is left alone, unless it is named by id or by --state running.",
                 .operands = selection_operands(),
                 .options = selection_options() + Options{no_wait_option()},
                 .examples = {{"jq hold 7", ""},
                              {"jq hold --group sweep", ""},
                              {"jq hold --group sweep --state ready",
                               "Let the running ones finish"}}},
      .run = hold_selected};
}

}  // namespace jobq::cli
