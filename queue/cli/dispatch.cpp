#include "queue/cli/dispatch.hpp"

#include <algorithm>
#include <format>

#include "queue/cli/command_table.hpp"
#include "queue/cli/hand_over.hpp"
#include "queue/cli/pass_on.hpp"
#include "queue/command_line/program.hpp"
#include "queue/model/errors.hpp"
#include "queue/model/suggest.hpp"
#include "queue/model/text.hpp"
#include "queue/terminal/console.hpp"

namespace jobq {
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
  const Command& command = require_command(command_name(words[position]));

  std::vector<std::string> rest(words.begin(), words.end());
  rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(position));
  hand_over(command, rest);
  return run_command(command.syntax, rest, [&](const Arguments& arguments) {
    Context context(arguments.text("queue"), current_environment());
    return command.run(arguments, context);
  });
}

}  // namespace jobq
