#include "clients/cli/dispatch.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>
#include <system_error>

#include "base/argv.hpp"
#include "base/command_line/parse.hpp"
#include "base/command_line/program.hpp"
#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/suggest.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/actions.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/notify/notifier.hpp"
#include "clients/cli/pass_on.hpp"
#include "clients/cli/remote/answer.hpp"
#include "clients/cli/remote/call.hpp"
#include "clients/cli/remote/dialogue.hpp"
#include "clients/cli/shell/shell_task.hpp"
#include "queue/storage/notifier_lock.hpp"

namespace jobq::cli {
namespace {

bool is_ours(std::span<const std::string> words) {
  return !words.empty() && (count_leading_options(words) > 0 || words[0] == "--help" ||
                            find_command(words[0]) != nullptr);
}

[[noreturn]] void refuse_foreign(std::span<const std::string> words) {
  if (words.empty()) {
    throw UsageError(
        "no command given, and there is no other jq on PATH to read JSON; see 'jq --help'");
  }
  const auto nearest = nearest_name(words[0], command_names());
  throw UsageError(
      std::format("{} is not a jobq command, and there is no other jq on PATH to pass it to; {}",
                  quote(words[0]),
                  nearest ? std::format("did you mean 'jq {}'?", *nearest)
                          : "install jq to process JSON, or see 'jq --help'"));
}

std::string_view command_name(std::string_view word) {
  if (word == "--help" || word == "-h") {
    return "help";
  }
  return word == "--version" ? "version" : word;
}

/// Whether it is about this host, or needs no queue, so that an address does not take it elsewhere.
bool stays_here(const Syntax& syntax, const Arguments& arguments) {
  constexpr std::array names{"backup",  "completion", "doctor",  "help", "pool", "report",
                             "restore", "serve",      "service", "top",  "web"};
  return std::ranges::count(names, syntax.name) > 0 ||
         (syntax.name == "version" && !arguments.has("queue"));
}

/// The command line again, without `--queue`. A flag may be written with an empty value.
std::vector<std::string> words_to_send(const Syntax& syntax, const Arguments& arguments) {
  std::vector<std::string> words = split(syntax.name, ' ');
  for (const auto& [name, value] : arguments.options) {
    if (name != "queue") {
      words.push_back("--" + name + "=" + value);
    }
  }
  words.emplace_back("--");
  words.insert(words.end(), arguments.operands.begin(), arguments.operands.end());
  return words;
}

/// Turns `--env KEY` into `--env KEY=VALUE`. That is done here, as the queue's host may be another.
void fill_in_variables(Arguments& arguments, const Environment& environment) {
  for (auto& [name, value] : arguments.options) {
    if (name == "env" && environment.contains(value)) {
      value += "=" + environment.at(value);
    }
  }
}

int run_elsewhere(const protocol::QueueAddress& address, const remote::Call& call,
                  const Context& context) {
  if (call.words.front() == "pool" && call.words.at(1) == "run" && !call.arguments.has("dry-run")) {
    note(std::format(
        "this runs on {0}, with the SSH and account keys there, until the connection ends; to keep "
        "it running, run 'jq service install --pools' on {0}",
        address.target.host));
  }
  try {
    return remote::call(address, call, context);
  } catch (const remote::CallFailed& failure) {
    report_error(failure.what());
    return failure.status;
  }
}

int fetch_from_elsewhere(const protocol::QueueAddress& address, const Command& command,
                         remote::Call call, const Context& context) {
  std::string output;
  call.output = [&](std::string_view bytes) { output += bytes; };
  const int status = run_elsewhere(address, call, context);
  if (status == 0) {
    command.deliver(call.arguments, output);
  }
  return status;
}

/// The one of the command's actions that `words` start with, whose name is taken out of them; null
/// if they start with none.
const Syntax* take_action(const Command& command, std::vector<std::string>& words) {
  const auto word = words.begin() + static_cast<std::ptrdiff_t>(count_leading_options(words));
  if (command.actions.empty() || word == words.end() || word->starts_with('-')) {
    return nullptr;
  }
  const Syntax* action = find_action(command, *word);
  if (!action) {
    const std::vector<std::string>& known = command.syntax.operands.suggestions;
    const std::string hint = did_you_mean(*word, known);
    throw UsageError(std::format("'{} {}' has no action {}{}", program_name(), command.syntax.name,
                                 quote(*word), hint.empty() ? "; use " + join(known, ", ") : hint));
  }
  words.erase(word);
  return action;
}

/// Becomes the action's program, as git does. That keeps curl and SSH out of jq, which starts
/// faster for it.
[[noreturn]] void hand_over(const Syntax& action, std::span<const std::string> words) {
  std::vector<std::string> line = split(action.name, ' ');
  const fs::path program = bin_folder() / ("jq-" + line.front());
  // It goes on under our name, which its messages then give.
  line.emplace(line.begin(), program_name());
  line.insert(line.end(), words.begin(), words.end());
  const std::vector<char*> argv = argv_of(line);
  ::execv(program.c_str(), argv.data());
  throw UserError(std::format("cannot run {}: {}; build or install jobq again",
                              quote(program.string()), std::generic_category().message(errno)));
}

int run_words(std::span<const std::string> words, const Caller* caller) {
  const std::size_t position = count_leading_options(words);
  const Command& command = require_command(command_name(words[position]));
  std::vector<std::string> rest(words.begin(), words.end());
  rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(position));
  const Syntax* action = take_action(command, rest);
  const Syntax& syntax = action ? *action : command.syntax;
  return run_command(syntax, rest, [&](Arguments arguments) {
    const std::string queue = arguments.text("queue");
    Context context(queue, current_environment(), caller);
    if (caller == nullptr) {
      fill_in_variables(arguments, context.environment());
    }
    if (const auto address = stays_here(syntax, arguments)
                                 ? std::nullopt
                                 : protocol::QueueAddress::choose(queue, context.environment())) {
      const remote::Call call{words_to_send(syntax, arguments), arguments};
      return command.deliver ? fetch_from_elsewhere(*address, command, call, context)
                             : run_elsewhere(*address, call, context);
    }
    if ((action && command.syntax.name == "pool") || !command.run) {
      hand_over(syntax, rest);
    }
    if (action) {
      arguments.options.push_back({.name = action_option, .value = action->name});
    }
    return command.run(arguments, context);
  });
}

int answer_caller(std::span<const std::string> options, bool on_terminal) {
  const Arguments arguments = parse_arguments({.options = {queue_option()}}, options);
  const auto answer = on_terminal ? remote::answer_on_terminal : remote::answer;
  return answer(storage::QueuePaths::choose(arguments.text("queue"), current_environment()),
                [](auto words, const Caller& caller) { return run_words(words, &caller); });
}

}  // namespace

std::size_t count_leading_options(std::span<const std::string> words) {
  std::size_t count = 0;
  while (count < words.size() &&
         (words[count] == "--queue" || words[count].starts_with("--queue="))) {
    count += words[count] == "--queue" ? 2 : 1;
  }
  return std::min(count, words.size());
}

int dispatch(std::span<const std::string> words) {
  if (program_name() == "jq" && !is_ours(words)) {
    pass_on_to_next_jq(words);
    refuse_foreign(words);
  }
  const std::size_t position = count_leading_options(words);
  if (position == words.size()) {
    throw UsageError(std::format("no command given; see '{} --help'", program_name()));
  }
  if (words[position] == storage::notifier_word) {
    return run_notifier(storage::QueuePaths(queue_among(words)),
                        read_integer(words.back()).value_or(0));
  }
  if (words[position] == remote::answer_word) {
    return answer_caller(words.first(position), words.back() == remote::terminal_word);
  }
  if (words.front() == serve_shell_word) {
    return serve_shell(words.subspan(1));
  }
  return words.front() == attach_shell_word ? attach_shell(words.back())
                                            : run_words(words, nullptr);
}

}  // namespace jobq::cli
