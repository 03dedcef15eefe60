#pragma once

#include <functional>
#include <span>
#include <string>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"

namespace jobq {

/// All of `main`: calls `body` with the words after the program's name, and returns its exit
/// status. An exception is printed, and gives 2 for a UsageError, else 1.
int run_program(int argc, const char* const* argv,
                const std::function<int(std::span<const std::string>)>& body) noexcept;

/// Parses `words` and calls `body`, or prints the help if they ask for it.
int run_command(const Syntax& syntax, std::span<const std::string> words,
                const std::function<int(const Arguments&)>& body);

}  // namespace jobq
