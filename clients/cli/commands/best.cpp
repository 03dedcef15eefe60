#include <algorithm>
#include <format>

#include "base/terminal/script_output.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/metrics.hpp"

namespace jobq::cli {
namespace {

/// The objective is the operand with a colon, so that it may stand before or after ids.
Objective take_objective(Arguments& arguments) {
  auto word = std::ranges::find_if(arguments.operands, [](const std::string& operand) {
    return operand.find(':') != std::string::npos;
  });
  word = std::min(word, arguments.operands.end() - 1);
  Objective objective = intake::objective_from(JsonValue::string(*word));
  arguments.operands.erase(word);
  return objective;
}

int best(const Arguments& given, Context& context) {
  Arguments arguments = given;
  const Objective objective = take_objective(arguments);
  Selection selection = require_selection(arguments, context);
  const auto top = static_cast<std::size_t>(arguments.integer("top", 1).value_or(1));
  store::Store& store = context.store();

  store::StateCounts counts = store::count_tasks(store, selection);
  if (counts.empty()) {
    throw UsageError("no task matches; 'jq list' shows the tasks");
  }
  const bool only_succeeded = selection.states.empty();
  if (only_succeeded) {
    selection.states = {TaskState::succeeded};
  }
  std::vector<store::Score> scores = store::rank_tasks(store, selection, objective);
  if (scores.empty()) {
    throw UserError(std::format("no {} task has a finite '{}' in its result or metrics ({})",
                                only_succeeded ? "succeeded" : "selected", objective.metric,
                                display::describe_counts(counts)));
  }
  counts.erase(counts.lower_bound(TaskState::succeeded), counts.end());
  if (only_succeeded && !counts.empty()) {
    note("not counting " + counted(store::total_of(counts), "unfinished task"));
  }

  scores.resize(std::min(scores.size(), top));
  JsonArrayPrinter array;
  for (const store::Score& score : scores) {
    if (arguments.has("json")) {
      store::ViewRow task = store::read_task(store, score.task);
      task.json.set("score", store::json_number(score.value));
      array.add(task.json);
    } else {
      print_ids({score.task});
    }
  }
  if (arguments.has("json")) {
    array.finish();
  }
  return 0;
}

}  // namespace

Command best_command() {
  return {
      .syntax = {.name = "best",
                 .summary = "print the id of the task with the best score",
                 .details = "The score is the number of that name in a task's result, else the "
                            "last value of the metric. Only succeeded tasks count, unless --state "
                            "says otherwise. A missing score, NaN or an infinity never wins. Among "
                            "equals the older task wins.",
                 .operands = {.usage = "METRIC:min|max [ID...]", .least = 1, .most = any_number},
                 .options = selection_options() +
                            Options{{"top", "N", "the best N, best first"}, json_option()},
                 .examples = {{"jq checkpoint \"$(jq best --group sweep accuracy:max)\"",
                               "The winner's checkpoint"},
                              {"jq best --group sweep loss:min --state running,succeeded --top 3",
                               "The leaders so far"}}},
      .run = best};
}

}  // namespace jobq::cli
