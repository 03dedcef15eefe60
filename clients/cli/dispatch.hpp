#pragma once

#include <span>
#include <string>

namespace jobq::cli {

/// Runs the subcommand that `words` name, and returns its exit status.
int dispatch(std::span<const std::string> words);

/// How many of `words` are a `--queue` that comes before the subcommand.
std::size_t count_leading_options(std::span<const std::string> words);

}  // namespace jobq::cli
