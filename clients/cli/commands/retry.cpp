#include <algorithm>

#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int retry(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  const store::RetryOptions options{
      .fresh = arguments.has("fresh"),
      .succeeded =
          !selection.ids.empty() || std::ranges::count(selection.states, TaskState::succeeded) > 0};
  return report_changes(store::retry_tasks(context.store(), selection, options), selection,
                        {"retry", "requeued"});
}

}  // namespace

Command retry_command() {
  return {.syntax = {.name = "retry",
                     .summary = "run ended tasks again",
                     .details = "A task keeps its id and resumes from its latest checkpoint. Tasks "
                                "that were skipped because of it come back too. One that succeeded "
                                "runs again only if it is named by id or by --state succeeded.",
                     .operands = selection_operands(),
                     .options =
                         selection_options() +
                         Options{{"fresh", "", "discard checkpoints and metrics, and start over"}},
                     .examples = {{"jq retry --group sweep", "All of it that did not succeed"},
                                  {"jq retry --fresh 7", "From the beginning"}}},
          .run = retry};
}

}  // namespace jobq::cli
