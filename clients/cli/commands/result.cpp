#include <algorithm>
#include <format>

#include "base/terminal/console.hpp"
#include "base/terminal/script_output.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

[[noreturn]] void refuse_missing_result(const store::ViewRow& task) {
  const TaskId id = task.integer("id");
  if (!has_ended(task.state())) {
    throw UserError(std::format("task {0} has no result yet: it is {1}; 'jq wait {0}' waits for it",
                                id, task.text("state")));
  }
  if (task.state() == TaskState::succeeded) {
    throw UserError(std::format(
        "task {} reported no result; a task gives one with 'jq report --result KEY=VALUE'", id));
  }
  throw UserError(
      std::format("task {0} has no result ({1}); see 'jq why {0}'", id, task.text("state")));
}

const JsonValue& member_of_result(const store::ViewRow& task, const std::string& key) {
  if (const JsonValue* member = find_by_path(task["result"], key)) {
    return *member;
  }
  std::vector<std::string> keys;
  for (const JsonValue& member : task["result"].items) {
    keys.push_back(member.key);
  }
  throw UserError(std::format("the result of task {} has no key {}; it has {}", task.text("id"),
                              quote(key), keys.empty() ? "none" : join(keys, ", ")));
}

/// The task's row, with what this rank gave in its latest attempt as the result.
store::ViewRow with_result_of_rank(store::Store& store, store::ViewRow task, int rank) {
  const TaskId id = task.integer("id");
  const std::vector<store::ViewRow> runs = store::read_ranks(store, id, task.small("attempts"));
  const auto run =
      std::ranges::find(runs, rank, [](const store::ViewRow& row) { return row.small("rank"); });
  if (run == runs.end() && rank >= std::max<std::int64_t>(task.integer("ranks"), 1)) {
    throw UsageError(std::format("task {} has no rank {}; they count from 0", id, rank));
  }
  if (run != runs.end() && !run->has("result") && run->has("outcome")) {
    throw UserError(std::format("rank {} of task {} reported no result", rank, id));
  }
  task.json.set("result",
                run != runs.end() && run->has("outcome") ? (*run)["result"] : JsonValue());
  return task;
}

int result(const Arguments& arguments, Context& context) {
  const TaskId id = read_task_id(arguments.operands[0]);
  store::ViewRow task = store::read_task(context.store(), id);
  if (const int rank = arguments.integer("rank", 0).value_or(0); rank > 0) {
    task = with_result_of_rank(context.store(), std::move(task), rank);
  }
  if (!task.has("result")) {
    refuse_missing_result(task);
  }
  const JsonValue& value = arguments.operands.size() > 1
                               ? member_of_result(task, arguments.operands[1])
                               : task["result"];
  if (task.state() != TaskState::succeeded) {
    warn(std::format("task {} has not succeeded ({})", id, task.text("state")));
  }
  if (value.is(JsonValue::Kind::string) && !arguments.has("json")) {
    print_value(value.text);
  } else {
    print_json(value);
  }
  return 0;
}

}  // namespace

Command result_command() {
  return {.syntax = {.name = "result",
                     .summary = "print a task's result, or one value of it",
                     .details = "The result is JSON. A string is printed bare, unless --json is "
                                "given. Dots in KEY lead into nested objects.",
                     .operands = {.usage = "ID [KEY]", .least = 1, .most = 2},
                     .options = {{"rank", "R", "the result of this rank (default: 0, the task's)"},
                                 json_option()},
                     .examples = {{"accuracy=$(jq result 7 accuracy)", ""}}},
          .run = result};
}

}  // namespace jobq::cli
