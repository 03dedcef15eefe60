#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int release(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  return report_changes(store::release_tasks(context.store(), selection), selection,
                        {"release", "released"});
}

}  // namespace

Command release_command() {
  return {.syntax = {.name = "release",
                     .summary = "let held tasks go",
                     .operands = selection_operands(),
                     .options = selection_options(),
                     .examples = {{"jq release 7", ""}, {"jq release --group sweep", ""}}},
          .run = release};
}

}  // namespace jobq::cli
