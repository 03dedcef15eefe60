#include "queue/store/upkeep/prune.hpp"

#include "base/terminal/script_output.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/selection_options.hpp"

namespace jobq::cli {
namespace {

int prune(const Arguments& arguments, Context& context) {
  const Selection selection = require_selection(arguments, context);
  const store::PruneOptions options{.older_than = arguments.duration("older-than"),
                                    .dry_run = arguments.has("dry-run")};
  const store::Changes changes = store::prune_tasks(context.store(), selection, options);
  if (options.dry_run) {
    print_ids(changes.changed);
  }
  return report_changes(changes, selection, {"prune", options.dry_run ? "would prune" : "pruned"});
}

}  // namespace

Command prune_command() {
  return {
      .syntax = {.name = "prune",
                 .summary = "delete ended tasks with their logs, outputs and checkpoints",
                 .details = "This cannot be undone. Children go with their parent. A task that an "
                            "unfinished one needs is spared.",
                 .operands = selection_operands(),
                 .options = selection_options() +
                            Options{{"older-than", "DURATION", "only what ended this long ago"},
                                    {"dry-run", "", "print the ids that would go, and keep them"}},
                 .examples = {{"jq prune --all --older-than 30d --dry-run", "See what is old"},
                              {"jq prune --state failed,cancelled,skipped",
                               "Keep only successes"}}},
      .run = prune};
}

}  // namespace jobq::cli
