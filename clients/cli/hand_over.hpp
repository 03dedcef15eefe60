#pragma once

#include <span>
#include <string>
#include <vector>

#include "clients/cli/command.hpp"

namespace jobq {

/// The one of the command's actions that `words` start with, whose name is taken out of them; null
/// if they start with none. Throws UsageError for an unknown one.
const Syntax* take_action(const Command& command, std::vector<std::string>& words);

/// Becomes the action's program, as git does. That keeps curl and SSH out of jq, which starts
/// faster for it.
[[noreturn]] void hand_over(const Syntax& action, std::span<const std::string> words);

}  // namespace jobq
