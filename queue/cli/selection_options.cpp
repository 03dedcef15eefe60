#include "queue/cli/selection_options.hpp"

#include <algorithm>
#include <format>

#include "queue/model/errors.hpp"
#include "queue/model/suggest.hpp"
#include "queue/model/text.hpp"
#include "queue/terminal/text.hpp"

namespace jobq {
namespace {

constexpr std::int64_t most_ids = 10'000'000;

std::vector<std::string> state_names() {
  return {names_of<TaskState>.begin(), names_of<TaskState>.end()};
}

TaskState read_state(std::string_view name) {
  if (const auto state = from_name<TaskState>(name)) {
    return *state;
  }
  const auto nearest = nearest_name(name, state_names());
  throw UsageError(std::format("unknown state '{}'; {}", name,
                               nearest ? std::format("did you mean '{}'?", *nearest)
                                       : "the states are " + join(state_names(), ", ")));
}

void add_range(std::vector<TaskId>& ids, std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = read_integer(text.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : read_integer(text.substr(dash + 1));
  if (!first || !last || *first < 1 || *last < *first) {
    throw UsageError(std::format("'{}' is not a task id; write ids as 7, 3,4 or 10-20", text));
  }
  if (*last - *first >= most_ids - std::ssize(ids)) {
    throw UsageError(std::format(
        "a selection may name at most {} ids; use --group, --state or --all", most_ids));
  }
  for (TaskId offset = 0; offset <= *last - *first; ++offset) {
    ids.push_back(*first + offset);
  }
}

std::vector<TaskId> read_ids(const std::vector<std::string>& operands) {
  std::vector<TaskId> ids;
  for (std::string operand : operands) {
    // A quoted "$(jq enqueue --grid …)" is one word with an id on each line.
    std::ranges::replace_if(operand, [](char c) { return c == '\n' || c == ' '; }, ',');
    std::vector<std::string> ranges = split(operand, ',');
    std::erase(ranges, "");
    if (ranges.empty()) {
      throw UsageError("a task id is empty; is a variable unset?");
    }
    for (const std::string& range : ranges) {
      add_range(ids, range);
    }
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

}  // namespace

Options selection_options() {
  return {
      {.name = "group", .value = "GROUP", .help = "only the tasks of this group"},
      {.name = "state",
       .value = "STATE,...",
       .help = "only tasks in one of these states",
       .repeats = true,
       .suggestions = state_names()},
      {.name = "name", .value = "NAME", .help = "only tasks of this name"},
      {.name = "tag", .value = "KEY=VALUE", .help = "only tasks with this tag", .repeats = true},
      {.name = "all", .help = "all tasks"}};
}

Operands selection_operands() {
  return {.usage = "[ID...]", .most = any_number};
}

Selection read_selection(const Arguments& arguments) {
  Selection selection{.ids = read_ids(arguments.operands),
                      .group = arguments.text("group"),
                      .name = arguments.text("name"),
                      .tags = arguments.pairs("tag")};
  for (const std::string& names : arguments.values("state")) {
    for (const std::string& name : split(names, ',')) {
      if (const TaskState state = read_state(name);
          std::ranges::count(selection.states, state) == 0) {
        selection.states.push_back(state);
      }
    }
  }
  return selection;
}

Selection require_selection(const Arguments& arguments) {
  if (arguments.operands.empty() &&
      std::ranges::none_of(selection_options(),
                           [&](const Option& option) { return arguments.has(option.name); })) {
    throw UsageError("no tasks are selected; give ids, --group, --state or --all");
  }
  return read_selection(arguments);
}

TaskId read_task_id(std::string_view text) {
  const auto id = read_integer(text);
  if (!id || *id < 1) {
    throw UsageError(std::format("'{}' is not a task id; 'jq list' shows the ids", text));
  }
  return *id;
}

}  // namespace jobq
