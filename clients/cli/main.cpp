#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "base/command_line/program.hpp"
#include "clients/cli/dispatch.hpp"

namespace {

/// Every user of the host can read a command line in /proc, for as long as `jq run` waits.
void blank_env_values(std::span<char*> arguments) {
  bool follows_option = false;
  for (char* const argument : arguments) {
    const std::string_view word(argument);
    if (std::exchange(follows_option, word == "--env") || word.starts_with("--env=")) {
      std::ranges::fill(std::span(argument, word.size()), '*');
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, [&](std::span<const std::string> words) {
    blank_env_values({argv, argv + argc});
    return jobq::cli::dispatch(words);
  });
}
