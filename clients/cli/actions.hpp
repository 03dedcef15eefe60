#pragma once

#include <format>

#include "base/text.hpp"
#include "clients/cli/command.hpp"

namespace jobq::cli {

/// Not one that users can give: it tells a command's `run` which of its actions was named.
inline constexpr const char* action_option = "action";

/// Fills in the help and the completion of a command from its actions.
inline Command with_actions_listed(Command command) {
  Syntax& syntax = command.syntax;
  for (const Syntax& action : command.actions) {
    syntax.operands.suggestions.push_back(action.name.substr(syntax.name.size() + 1));
    syntax.details += std::format("'jq {}': {}.\n", action.name, action.summary);
  }
  syntax.operands.usage = join(syntax.operands.suggestions, "|") + " ...";
  syntax.details += "Each has a --help of its own.";
  return command;
}

}  // namespace jobq::cli
