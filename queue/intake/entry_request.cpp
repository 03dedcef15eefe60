#include "queue/intake/entry_request.hpp"

#include <algorithm>
#include <array>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "queue/intake/option_values.hpp"
#include "queue/intake/task_options.hpp"
#include "queue/intake/values.hpp"

namespace jobq::intake {
namespace {

using Kind = JsonValue::Kind;

void take_retry_with_parent(TaskRequest& request, const JsonValue& value) {
  const std::optional<WithParent> when = from_name<WithParent>(value.text);
  if (!when) {
    throw UsageError(quote(value.word()) +
                     " is not never, unless-done, unless-succeeded or afresh");
  }
  request.spec.retry_with_parent = *when;
}

/// What programs need, and no command line has.
constexpr auto entry_options = std::to_array<TaskOption>({
    {.name = "ephemeral",
     .shape = TaskOption::Shape::flag,
     .take = [](TaskRequest& request,
                const JsonValue& value) { request.spec.ephemeral = value.text == "true"; }},
    {.name = "attachment",
     .take = [](TaskRequest& request,
                const JsonValue& value) { request.spec.attachment = folder_from(value); }},
    {.name = "project",
     .take = [](TaskRequest& request,
                const JsonValue& value) { request.project = folder_from(value); }},
    {.name = "sweep",
     .value = "KEY=VALUE",
     .shape = TaskOption::Shape::pairs,
     .take = [](TaskRequest& request,
                const JsonValue& pair) { request.sweep.set(pair.key, pair); }},
    {.name = "retry-with-parent", .take = take_retry_with_parent},
    {.name = "skip-code",
     .take =
         [](TaskRequest& request, const JsonValue& value) {
           request.spec.skip_code = integer_between(value, 1, 255);
         }},
});

/// Keys are the long options, also as the views spell them: `gpu_type`, `params`, `tags`.
const TaskOption& option_for(const std::string& key) {
  const bool is_plural = key == "params" || key == "tags" || key == "labels" || key == "volumes" ||
                         key == "queue_volumes";
  std::string name = is_plural ? key.substr(0, key.size() - 1) : key;
  std::ranges::replace(name, '_', '-');
  if (const TaskOption* option = find_task_option(name)) {
    return *option;
  }
  std::vector<std::string> keys = {"command", "params"};
  for (const TaskOption& option : entry_options) {
    if (option.name == name) {
      return option;
    }
    keys.emplace_back(option.name);
  }
  for (const TaskOption& option : task_options()) {
    keys.emplace_back(option.name);
  }
  const std::string hint = key == "cmd" ? "; did you mean 'command'?" : did_you_mean(key, keys);
  throw UsageError("unknown key " + quote(key) +
                   (hint.empty() ? "; the keys are 'command' and the options of 'jq enqueue', and "
                                   "parameters go in 'params'"
                                 : hint));
}

/// A later value replaces an earlier one, which is right for defaults but would hide a slip here.
void refuse_double_parameters(const JsonValue& entry) {
  if (!entry.find("grid") && !entry.find("array")) {
    return;
  }
  std::vector<std::string> names;
  for (const JsonValue& member : entry.items) {
    if (member.key == "array" && !member.is(Kind::null)) {
      names.emplace_back("i");
    } else if (member.is(Kind::object) &&
               (member.key == "grid" || member.key.starts_with("param"))) {
      std::ranges::transform(member.items, std::back_inserter(names), &JsonValue::key);
    }
  }
  std::ranges::sort(names);
  if (const auto twin = std::ranges::adjacent_find(names); twin != names.end()) {
    throw UsageError("the parameter " + quote(*twin) + " is given twice; keep one");
  }
}

}  // namespace

TaskRequest read_request(const JsonValue& entry, TaskRequest defaults) {
  TaskRequest request = std::move(defaults);
  const auto has = [&](std::string_view key) {
    const JsonValue* value = entry.find(key);
    return value && !value->is(Kind::null);
  };
  Program& program = request.spec.program;
  if (has("command") || has("job")) {
    program.shell = program.shell && !has("job");
    program.command.clear();
    program.job.clear();
  }
  std::vector<const TaskOption*> given;
  for (const JsonValue& member : entry.items) {
    const TaskOption* option = member.key == "command" ? nullptr : &option_for(member.key);
    if (option && !member.is(Kind::null)) {
      if (std::ranges::count(given, option) > 0) {
        throw UsageError(quote(member.key) + " is given twice, in two spellings; keep one");
      }
      given.push_back(option);
      naming_place([&] { return quote(member.key) + ": "; },
                   [&] { set_option(request, *option, member); });
    }
  }
  if (has("command")) {
    program.command = read_command(*entry.find("command"), program.shell);
  }
  refuse_double_parameters(entry);
  return request;
}

std::vector<std::string> read_command(const JsonValue& command, bool shell) {
  if (command.is(Kind::string) && shell) {
    return {command.text};
  }
  if (!command.is(Kind::array)) {
    throw UsageError(R"('command' must be an array of words, such as ["python", "train.py"], )"
                     R"(or a string with "shell": true)");
  }
  std::vector<std::string> words;
  words.reserve(command.items.size());
  for (const JsonValue& word : command.items) {
    if (word.is_container() || word.is(Kind::null)) {
      throw UsageError("'command' holds " + quote(word.word()) + ", which is not a word");
    }
    words.push_back(word.text);
  }
  return words;
}

}  // namespace jobq::intake
