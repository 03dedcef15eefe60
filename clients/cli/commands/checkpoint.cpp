#include <format>

#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/model/retention.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/tasks/children.hpp"

namespace jobq::cli {
namespace {

const store::ViewRow& best_of(const std::vector<store::ViewRow>& checkpoints,
                              const Objective& objective) {
  std::vector<ScoredCheckpoint> scored;
  for (const store::ViewRow& checkpoint : checkpoints) {
    scored.push_back({.id = std::ssize(scored)});
    const JsonValue* score = checkpoint["metrics"].find(objective.metric);
    if (const std::optional<double> number = score ? store::number_of(*score) : std::nullopt) {
      scored.back().metrics[objective.metric] = *number;
    }
  }
  if (const auto best = best_checkpoint(scored, objective)) {
    return checkpoints[*best];
  }
  throw UserError(std::format("no checkpoint of task {0} has a finite '{1}'; see 'jq show {0}'",
                              checkpoints[0].text("task"), objective.metric));
}

int checkpoint(const Arguments& arguments, Context& context) {
  const TaskId id =
      store::owner_of_files(context.store().database(), read_task_id(arguments.operands[0]));
  std::optional<Objective> objective;
  if (arguments.has("by")) {
    objective = intake::objective_from(JsonValue::string(arguments.text("by")));
  }
  const store::ViewRow task = store::read_task(context.store(), id);
  if (arguments.has("best") && !objective) {
    if (!task.has("best")) {
      throw UsageError(std::format(
          "task {} was not enqueued with --best; say what is best, as in --by loss:min", id));
    }
    objective = intake::objective_from(task["best"]);
  }
  const std::vector<store::ViewRow> checkpoints = store::read_checkpoints(context.store(), id);
  const bool is_pruned = task.integer("files_pruned") != 0;
  if (checkpoints.empty()) {
    throw UserError(std::format("task {} ({}) has no checkpoint{}", id, task.text("state"),
                                is_pruned ? ": its files were pruned" : ""));
  }
  if (is_pruned && objective) {
    note(std::format("task {} was pruned, so this is the best of the checkpoints that are left",
                     id));
  }
  const store::ViewRow& chosen = objective ? best_of(checkpoints, *objective) : checkpoints.back();
  if (arguments.has("json")) {
    print_json(chosen.json);
  } else {
    print_value(chosen.text("path"));
  }
  return 0;
}

}  // namespace

Command checkpoint_command() {
  return {.syntax = {.name = "checkpoint",
                     .summary = "print the folder of a task's latest or best checkpoint",
                     .operands = task_operand(),
                     .options = {{"best", "", "the best by the task's own --best"},
                                 {"by", "METRIC:min|max", "the best by this metric"},
                                 json_option()},
                     .examples = {{"cp \"$(jq checkpoint 7 --best)/model.pt\" .",
                                   "Keep the best weights"},
                                  {"jq checkpoint 7 --by accuracy:max", "By another metric"}}},
          .run = checkpoint};
}

}  // namespace jobq::cli
