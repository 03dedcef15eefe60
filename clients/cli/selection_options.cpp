#include "clients/cli/selection_options.hpp"

#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

std::vector<std::string> state_names() {
  return {names_of<TaskState>.begin(), names_of<TaskState>.end()};
}

TaskState read_state(std::string_view name) {
  if (const auto state = from_name<TaskState>(name)) {
    return *state;
  }
  const std::string hint = did_you_mean(name, state_names());
  throw UsageError("unknown state " + quote(name) +
                   (hint.empty() ? "; the states are " + join(state_names(), ", ") : hint));
}

IdRange read_range(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = read_integer(text.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : read_integer(text.substr(dash + 1));
  if (!first || !last || *first < 1 || *last < *first) {
    throw UsageError(quote(text) + " is not a task id; write ids as 7, 3,4 or 10-20");
  }
  return {.first = *first, .last = *last};
}

std::vector<TaskId> ids_in(const IdRange& range, Context& context) {
  if (range.first == range.last) {
    return {range.first};
  }
  std::vector<TaskId> ids = store::ids_between(context.store(), range.first, range.last);
  // A selection without ids would be all tasks.
  if (ids.empty()) {
    throw UsageError(std::format("there is no task from {} to {}; 'jq list' shows the tasks",
                                 range.first, range.last));
  }
  return ids;
}

}  // namespace

std::vector<IdRange> read_id_ranges(const std::vector<std::string>& words) {
  std::vector<IdRange> ranges;
  for (std::string word : words) {
    // A quoted "$(jq enqueue --grid …)" is one word with an id on each line.
    std::ranges::replace_if(word, [](char c) { return c == '\n' || c == ' '; }, ',');
    const std::vector<std::string> parts = nonempty_parts(word, ',');
    if (parts.empty()) {
      throw UsageError("a task id is empty; is a variable unset?");
    }
    std::ranges::transform(parts, std::back_inserter(ranges), read_range);
  }
  return ranges;
}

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

Selection read_selection(const Arguments& arguments, Context& context) {
  Selection selection{.group = arguments.text("group"),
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
  std::vector<TaskId>& ids = selection.ids;
  for (const IdRange& range : read_id_ranges(arguments.operands)) {
    std::ranges::copy(ids_in(range, context), std::back_inserter(ids));
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return selection;
}

Selection require_selection(const Arguments& arguments, Context& context) {
  if (arguments.operands.empty() &&
      std::ranges::none_of(selection_options(),
                           [&](const Option& option) { return arguments.has(option.name); })) {
    throw UsageError("no tasks are selected; give ids, --group, --state or --all");
  }
  return read_selection(arguments, context);
}

TaskId read_task_id(std::string_view text) {
  const auto id = read_integer(text);
  if (!id || *id < 1) {
    throw UsageError(quote(text) + " is not a task id; 'jq list' shows the ids");
  }
  return *id;
}

}  // namespace jobq::cli
