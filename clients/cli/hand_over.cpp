#include "clients/cli/hand_over.hpp"

#include <unistd.h>

#include <format>
#include <system_error>

#include "base/argv.hpp"
#include "base/errors.hpp"
#include "base/installation.hpp"
#include "base/suggest.hpp"
#include "base/terminal/console.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/dispatch.hpp"

namespace jobq {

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

void hand_over(const Syntax& action, std::span<const std::string> words) {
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

}  // namespace jobq
