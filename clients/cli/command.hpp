#pragma once

#include "base/command_line/arguments.hpp"
#include "base/command_line/syntax.hpp"
#include "clients/cli/context.hpp"

namespace jobq::cli {

/// The exit status when time has run out, as timeout(1) has it.
inline constexpr int timed_out = 124;

/// A subcommand. Each has a file in commands/, and a line in command_table.cpp.
struct Command {
  /// `--queue` is added to its options.
  Syntax syntax;
  /// Returns the exit status.
  int (*run)(const Arguments& arguments, Context& context) = nullptr;
  /// For one that makes a file: on another host `run` prints it instead, and this takes it here.
  void (*deliver)(const Arguments& arguments, std::string_view output) = nullptr;
  /// Its own subcommands, named as in "pool add". Those of pool are carried out by jq-pool.
  std::vector<Syntax> actions;
};

inline Option json_option() {
  return {.name = "json", .help = "print JSON"};
}

}  // namespace jobq::cli
