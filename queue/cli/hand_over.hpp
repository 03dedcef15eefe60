#pragma once

#include <span>
#include <string>

#include "queue/cli/command.hpp"

namespace jobq {

/// If `words` start with one of the command's actions, becomes its program, as git does. That keeps
/// curl and SSH out of jq, which starts faster for it. Otherwise it returns.
void hand_over(const Command& command, std::span<const std::string> words);

}  // namespace jobq
