#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"

namespace jobq {

/// Reads the words after the program's or subcommand's name. Throws UsageError, with the nearest
/// valid option where one is near. With `--help` among them, the operands are not counted.
Arguments parse_arguments(const Syntax& syntax, std::span<const std::string> words);

/// The same words, unchecked.
struct SplitWords : Arguments {
  /// Words that look like options, and are none.
  std::vector<std::string> unknown;
  std::optional<Option> lacks_value;
  /// By `--`, or by the command to run.
  bool have_options_ended = false;
};
SplitWords split_words(const Syntax& syntax, std::span<const std::string> words);

/// The value of `--queue` among words that may hold any other options; empty if there is none.
inline std::string queue_among(std::span<const std::string> words) {
  return split_words({.options = {queue_option()}}, words).value("queue").value_or("");
}

}  // namespace jobq
