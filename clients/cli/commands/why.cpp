#include "base/terminal/script_output.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/selection_options.hpp"
#include "clients/display/formats.hpp"
#include "queue/store/read/explain.hpp"

namespace jobq::cli {
namespace {

void print_as_json(TaskId task, const store::Explanation& explanation) {
  JsonValue reasons = JsonValue::array();
  for (const store::Reason& reason : explanation.reasons) {
    reasons.items.push_back(json_object(
        {{"kind", JsonValue::string(reason.kind)}, {"detail", JsonValue::string(reason.detail)}}));
  }
  print_json(json_object({{"id", json_integer(task)},
                          {"state", JsonValue::string(std::string(name_of(explanation.state)))},
                          {"reasons", reasons}}));
}

void print_as_text(TaskId task, const store::Explanation& explanation) {
  const Screen screen = Screen::of(Stream::out);
  const std::size_t width = std::max<std::size_t>(screen.width.value_or(any_number), 24) - 4;
  std::string text =
      "Task " + std::to_string(task) + ": " +
      screen.paint(display::colour_of(explanation.state), name_of(explanation.state)) + '\n';
  for (const store::Reason& reason : explanation.reasons) {
    const char* lead = "  - ";
    for (const std::string& line : split(printable_lines(reason.detail), '\n')) {
      text += std::exchange(lead, "    ") + join(wrapped(line, width), "\n    ") + '\n';
    }
  }
  print(text);
}

int why(const Arguments& arguments, Context& context) {
  const TaskId task = read_task_id(arguments.operands[0]);
  const store::Explanation explanation = store::explain_task(context.store(), task);
  if (arguments.has("json")) {
    print_as_json(task, explanation);
  } else {
    print_as_text(task, explanation);
  }
  return 0;
}

}  // namespace

Command why_command() {
  return {.syntax = {.name = "why",
                     .summary = "say what a task is waiting for, or how it ended",
                     .operands = task_operand(),
                     .options = {json_option()},
                     .examples = {{"jq why 7", ""}}},
          .run = why};
}

}  // namespace jobq::cli
