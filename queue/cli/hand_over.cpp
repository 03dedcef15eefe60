#include "queue/cli/hand_over.hpp"

#include <unistd.h>

#include <algorithm>
#include <format>
#include <system_error>

#include "queue/cli/command_table.hpp"
#include "queue/cli/dispatch.hpp"
#include "queue/files/argv.hpp"
#include "queue/files/installation.hpp"
#include "queue/model/errors.hpp"
#include "queue/model/suggest.hpp"
#include "queue/model/text.hpp"
#include "queue/terminal/console.hpp"

namespace jobq {

void hand_over(const Command& command, std::span<const std::string> words) {
  const std::size_t position = count_leading_options(words);
  if (command.actions.empty() || position == words.size() || words[position].starts_with('-')) {
    return;
  }
  const std::string& name = command.syntax.name;
  if (!find_action(command, words[position])) {
    const std::vector<std::string>& known = command.syntax.operands.suggestions;
    const std::string hint = did_you_mean(words[position], known);
    throw UsageError(std::format("'{} {}' has no action {}{}", program_name(), name,
                                 quote(words[position]),
                                 hint.empty() ? "; use " + join(known, ", ") : hint));
  }
  // It goes on under our name, which its messages and its help then give.
  std::vector<std::string> line{std::string(program_name()), name, words[position]};
  std::ranges::copy(words.first(position), std::back_inserter(line));
  std::ranges::copy(words.subspan(position + 1), std::back_inserter(line));
  const std::vector<char*> argv = argv_of(line);

  const fs::path program = bin_folder() / ("jq-" + name);
  ::execv(program.c_str(), argv.data());
  throw UserError(std::format("cannot run {}: {}; build or install jobq again",
                              quote(program.string()), std::generic_category().message(errno)));
}

}  // namespace jobq
