#include <algorithm>
#include <format>

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/sh_word.hpp"
#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "base/text.hpp"
#include "clients/cli/actions.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/notify/trouble.hpp"
#include "clients/cli/submit.hpp"
#include "queue/model/account_keys.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/notify/rules.hpp"

namespace jobq::cli {
namespace {

std::vector<std::string> end_state_names() {
  return {names_of<TaskState>.begin() + static_cast<int>(TaskState::succeeded),
          names_of<TaskState>.end()};
}

std::vector<TaskState> read_end_states(const Arguments& arguments) {
  std::vector<TaskState> states;
  for (const std::string& name :
       split(join(arguments.has("on") ? arguments.values("on") : end_state_names(), ","), ',')) {
    const std::optional<TaskState> state = from_name<TaskState>(name);
    if (!state || !has_ended(*state)) {
      throw UsageError(std::format("no task ends as {}; --on takes {}", quote(name),
                                   join(end_state_names(), ", ")));
    }
    if (std::ranges::count(states, *state) == 0) {
      states.push_back(*state);
    }
  }
  return states;
}

store::NotifyCommand read_notify_command(const Arguments& arguments, const Context& context) {
  const Origin origin = origin_of(context);
  store::NotifyCommand command{
      .words = arguments.operands,
      .cwd = fs::current_path(),  // The caller's, unless this host lacks that folder.
      .environment = without_account_keys(origin.environment),
      .umask = static_cast<mode_t>(std::stoi(origin.umask, nullptr, 8)),
      .timeout = arguments.duration("timeout").value_or(std::chrono::minutes(5))};
  // If a task adds the rule, the command must not pass for a part of that task.
  command.environment.erase("JQ_EVENTS");
  command.environment.erase("JQ_MARKER");
  for (const auto& [name, value] : arguments.pairs("env")) {
    command.environment[name] = value;
  }
  if (command.timeout <= Millis(0)) {
    throw UsageError("--timeout must be more than 0");
  }
  if (!std::ranges::all_of(command.words, is_utf8)) {
    throw UsageError("the command is not UTF-8 text; put it in a script");
  }
  if (!find_program(command.words.front(), command.environment)) {
    throw UsageError(
        std::format("the queue's host has no program {} to run; for a line of shell, write "
                    "-- sh -c 'LINE'",
                    quote(command.words.front())));
  }
  return command;
}

void add_rule(const Arguments& arguments, Context& context) {
  const store::NotifyRule rule{.states = read_end_states(arguments),
                               .group = arguments.text("group"),
                               .includes_children = arguments.has("children"),
                               .command = read_notify_command(arguments, context)};
  print_ids({store::add_notify_rule(context.store(), rule)});
}

void print_rules(const std::vector<store::ViewRow>& rules, Instant now) {
  Table table({{.title = "RULE", .align_right = true},
               {.title = "ON"},
               {.title = "GROUP", .shrinks_to = 12},
               {.title = "DELIVERED", .align_right = true, .drop_order = 1},
               {.title = "WAITING", .align_right = true},
               {.title = "GIVEN UP", .align_right = true},
               {.title = "COMMAND", .shrinks_to = 16}},
              Screen::of(Stream::out));
  for (const store::ViewRow& rule : rules) {
    std::vector<std::string> words;
    for (const JsonValue& word : rule["command"].items) {
      words.push_back(sh_word(word.text));
    }
    const bool is_for_all = split(rule.text("states"), ',').size() == end_state_names().size();
    table.add({{rule.text("id")},
               {(is_for_all ? "any end" : rule.text("states")) +
                (rule.integer("children") != 0 ? ", with children" : "")},
               {rule.text("group_name")},
               {rule.text("delivered")},
               {rule.text("waiting")},
               {rule.integer("given_up") > 0 ? rule.text("given_up") : ""},
               {join(words, " ")}});
  }
  print(table.render());
  for (const store::ViewRow& rule : rules) {
    if (const std::optional<RuleTrouble> trouble = find_rule_trouble(rule, now)) {
      warn(std::format("{}; {}{}{}", trouble->detail, trouble->next_step,
                       rule.has("stderr") ? "\n" : "", rule.text("stderr")));
    }
  }
  if (rules.empty()) {
    note("no rules; 'jq notify add' adds one");
  }
}

void list_rules(const Arguments& arguments, store::Store& store) {
  const std::vector<store::ViewRow> rules = store::read_notify_rules(store);
  if (!arguments.has("json")) {
    print_rules(rules, store.clock().now());
    return;
  }
  JsonArrayPrinter array;
  for (const store::ViewRow& rule : rules) {
    array.add(rule.json);
  }
  array.finish();
}

store::RuleId read_rule_id(const Arguments& arguments) {
  const std::optional<std::int64_t> id = read_integer(arguments.operands[0]);
  if (!id) {
    throw UsageError(quote(arguments.operands[0]) +
                     " is not a rule's id; 'jq notify list' shows the ids");
  }
  return *id;
}

int notify(const Arguments& arguments, Context& context) {
  const std::string action = arguments.text(action_option);
  if (action == "notify add") {
    add_rule(arguments, context);
  } else if (action == "notify list") {
    list_rules(arguments, context.store());
  } else if (action == "notify rm") {
    const store::RuleId rule = read_rule_id(arguments);
    const std::int64_t dropped = store::remove_notify_rule(context.store(), rule);
    note(std::format("removed rule {}{}", rule,
                     dropped > 0 ? ", and " + counted(dropped, "undelivered end") : ""));
  } else if (action == "notify resume") {
    const store::RuleId rule = read_rule_id(arguments);
    note(std::format("rule {} goes on, with {} to deliver", rule,
                     counted(store::resume_notify_rule(context.store(), rule), "end")));
  } else {
    throw UsageError("the action comes first, as in 'jq notify list'; see 'jq notify --help'");
  }
  return 0;
}

Syntax notify_add_syntax() {
  return {
      .name = "notify add",
      .summary = "add a rule, and print its id",
      .details =
          "The command runs on the queue's host, in this folder and with this environment. It gets "
          "the task's row as a line of JSON on stdin, and has JQ_NOTIFY_TASK, JQ_NOTIFY_STATE and "
          "JQ_QUEUE. Its stdout is dropped.\n"
          "It runs for one end at a time, and may run twice for one after a crash. If it fails, it "
          "is tried nine times in twelve hours, while later ends go ahead.\n"
          "A workflow or a sweep counts as one task, unless --group names a group of its children "
          "alone. A task that was stopped early ends as skipped.",
      .operands = {.usage = "[--] COMMAND [ARGUMENT...]", .least = 1, .are_command = true},
      .options = {{.name = "on",
                   .value = "STATE,...",
                   .help = "only these of succeeded, failed, cancelled and skipped",
                   .repeats = true,
                   .suggestions = end_state_names()},
                  {"group", "GROUP", "only the tasks of this group"},
                  {"children", "", "also tasks that others have spawned"},
                  {.name = "env",
                   .value = "KEY[=VALUE]",
                   .help = "set a variable for the command, which nothing ever shows",
                   .repeats = true},
                  {"timeout", "DURATION", "then the command is killed, and fails (default: 5m)"},
                  queue_option()},
      .examples = {{"jq notify add --on failed -- mail -s 'A task failed' me@example.com", ""},
                   {"jq notify add --group sweep -- sh -c 'cat >>ended.jsonl'", ""}}};
}

}  // namespace

Command notify_command() {
  const Operands one_rule{.usage = "RULE", .least = 1, .most = 1};
  return with_actions_listed(
      {.syntax = {.name = "notify",
                  .summary = "run a command of yours whenever a task ends",
                  .operands = {.most = any_number},
                  .examples = {{"jq notify add --on failed -- ./tell-me.sh", ""},
                               {"jq notify list", ""}}},
       .run = notify,
       .actions = {notify_add_syntax(),
                   {.name = "notify list",
                    .summary = "list the rules, with what they have delivered and any trouble",
                    .options = {json_option(), queue_option()},
                    .examples = {{"jq notify list", ""}}},
                   {.name = "notify rm",
                    .summary = "remove a rule, kill its command, and drop its undelivered ends",
                    .operands = one_rule,
                    .options = {queue_option()},
                    .examples = {{"jq notify rm 1", ""}}},
                   {.name = "notify resume",
                    .summary = "try a rule's undelivered ends now, and lift any pause",
                    .operands = one_rule,
                    .options = {queue_option()},
                    .examples = {{"jq notify resume 1", ""}}}}});
}

}  // namespace jobq::cli
