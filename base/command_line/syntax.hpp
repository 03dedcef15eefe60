#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

// What a command takes, said once for parsing, help and completion.

namespace jobq {

struct Option {
  /// Without the dashes.
  std::string name;
  /// What help calls its value; empty for a flag. Completion knows FILE, DIR, PATH, ID and GROUP.
  std::string value;
  std::string help;
  /// The short form, if any.
  char letter = 0;
  /// Unless set, giving the option two values is an error.
  bool repeats = false;
  /// Offered by completion. They are not enforced.
  std::vector<std::string> suggestions;
};

inline constexpr std::size_t any_number = std::numeric_limits<std::size_t>::max();

/// The words that are not options.
struct Operands {
  /// As in "ID [KEY]".
  std::string usage;
  std::size_t least = 0;
  std::size_t most = 0;
  /// They are a command to run: nothing after `--`, or from the first of them on, is parsed.
  bool are_command = false;
  /// Offered by completion for the first.
  std::vector<std::string> suggestions;
};

struct Example {
  std::string command;
  std::string purpose;
};

struct Syntax {
  /// The subcommand; empty for a program that has none.
  std::string name;
  /// A phrase, without a full stop.
  std::string summary;
  /// Paragraphs, one a line. Help wraps them.
  std::string details;
  Operands operands;
  /// `--help` is added to these.
  std::vector<Option> options;
  std::vector<Example> examples;
};

/// For `.options = shared_options() + Options{…}`.
using Options = std::vector<Option>;
inline Options operator+(Options first, const Options& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

inline Option help_option() {
  return {.name = "help", .help = "show this help", .letter = 'h'};
}

inline Option queue_option() {
  return {.name = "queue",
          .value = "FILE",
          .help =
              "the queue, or its ssh:// address (default: $JQ_QUEUE, else "
              "~/.local/state/jobq/queue.db)"};
}

}  // namespace jobq
