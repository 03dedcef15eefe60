#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"

namespace jobq {

/// Reads the words after the program's or subcommand's name. Throws UsageError, with the nearest
/// valid option where one is near. With `--help` among them, the operands are not counted.
Arguments parse_arguments(const Syntax& syntax, std::span<const std::string> words);

/// The option that takes the word after `word` as its value; null if there is none.
const Option* option_awaiting_value(const Syntax& syntax, std::string_view word);

/// How many of `words` come before `--`, or before the command to run.
std::size_t count_parsed_words(const Syntax& syntax, std::span<const std::string> words);

}  // namespace jobq
