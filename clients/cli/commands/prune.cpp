#include "queue/store/upkeep/prune.hpp"

#include <format>

#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "base/units.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/display/report_changes.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/storage/environments.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/upkeep/prune_files.hpp"

namespace jobq::cli {
namespace {

Retention checkpoints_to_keep(const Arguments& arguments) {
  Retention kept{.keep = arguments.integer("keep", 0)};
  if (arguments.has("best")) {
    kept.best = intake::objective_from(JsonValue::string(arguments.text("best")));
    kept.keep = kept.keep.value_or(1);
  }
  if (kept.keep && !arguments.has("files")) {
    throw UsageError("--keep and --best choose checkpoints of tasks that stay; add --files");
  }
  return kept;
}

int report_pruned_files(const store::PrunedFiles& pruned, const Selection& selection,
                        bool dry_run) {
  if (dry_run) {
    print_ids(pruned.changes.changed);
  }
  const std::string freed =
      std::format("{} {} from", dry_run ? "would free" : "freed", format_size(pruned.bytes));
  const int status = report_changes(pruned.changes, selection, {"take files from", freed});
  if (pruned.unranked > 0) {
    note(counted(pruned.unranked, "checkpoint") +
         " stayed for lack of the metric that ranks them; name another with --best");
  }
  if (!pruned.without_checkpoint.empty()) {
    note(
        std::format("the output stays where there is no checkpoint (task {}); leave out --keep and "
                    "--best to delete it",
                    display::describe_ids(pruned.without_checkpoint)));
  }
  return status;
}

/// They belong to no task, so a part of the queue takes along only those that are long unused.
void prune_environments(const storage::Storage& storage, const Selection& selection,
                        const store::PruneOptions& options) {
  const bool is_all = store::is_by_state_alone(selection) && selection.states.empty();
  storage::remove_environments(
      storage.resolve(storage::environments_folder),
      is_all ? options.older_than.value_or(Millis(0)) : storage::environment_lifetime);
}

int prune(const Arguments& arguments, Context& context) {
  const Retention kept = checkpoints_to_keep(arguments);
  const Selection selection = require_selection(arguments, context);
  const store::PruneOptions options{.older_than = arguments.duration("older-than"),
                                    .dry_run = arguments.has("dry-run")};
  if (!options.dry_run) {
    prune_environments(context.store().storage(), selection, options);
  }
  if (arguments.has("files")) {
    return report_pruned_files(store::prune_files(context.store(), selection, options, kept),
                               selection, options.dry_run);
  }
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
                 .summary = "delete ended tasks, or only their outputs and checkpoints",
                 .details = "This cannot be undone. Children go with their parent. A task that an "
                            "unfinished one needs is spared. With --all, the Python environments "
                            "that no task is using go too.\n"
                            "With --files the tasks stay, with their parameters, metrics, results, "
                            "logs and uploaded code. --keep and --best spare checkpoints as in "
                            "'jq enqueue', and the output of a task that has no checkpoint.",
                 .operands = selection_operands(),
                 .options =
                     selection_options() +
                     Options{{"older-than", "DURATION", "only what ended this long ago"},
                             {"files", "", "delete only outputs, checkpoints and left-over copies"},
                             {"keep", "N",
                              "with --files: keep each task's best N checkpoints, and its latest"},
                             {"best", "METRIC:min|max",
                              "what makes a checkpoint best (default: the task's own --best, else "
                              "being newest); alone, it keeps one"},
                             {"dry-run", "", "print the ids that would go, and keep them"}},
                 .examples = {{"jq prune --all --older-than 30d --dry-run", "See what is old"},
                              {"jq prune --state failed,cancelled,skipped", "Keep only successes"},
                              {"jq prune --files --group sweep --best loss:min",
                               "Keep the record, and the best and latest checkpoints"}}},
      .run = prune};
}

}  // namespace jobq::cli
