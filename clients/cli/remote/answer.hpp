#pragma once

#include <functional>
#include <span>
#include <string>

#include "clients/cli/context.hpp"

namespace jobq::cli::remote {

/// Runs the words of a command, as `dispatch` does.
using Runner = std::function<int(std::span<const std::string>, const Caller&)>;

/// The other end of `call`, on stdin and stdout. The command runs in a process of its own, which is
/// hung up on if the caller goes.
int answer(const storage::QueuePaths& queue, const Runner& run_words);

/// The same, but the command has a whole terminal, which is joined to the caller's.
int answer_on_terminal(const storage::QueuePaths& queue, const Runner& run_words);

}  // namespace jobq::cli::remote
