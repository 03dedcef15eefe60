#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int hold(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  return report_changes(store::hold_tasks(context.store(), selection), selection, {"hold", "held"});
}

}  // namespace

Command hold_command() {
  return {.syntax = {.name = "hold",
                     .summary = "keep tasks from starting until they are released",
                     .operands = selection_operands(),
                     .options = selection_options(),
                     .examples = {{"jq hold 7", ""}, {"jq hold --group sweep", ""}}},
          .run = hold};
}

}  // namespace jobq::cli
