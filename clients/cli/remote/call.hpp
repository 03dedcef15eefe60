#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/command_line/arguments.hpp"
#include "base/errors.hpp"
#include "base/terminal/console.hpp"
#include "clients/cli/context.hpp"
#include "queue/protocol/queue_address.hpp"

namespace jobq::cli::remote {

/// The command did not run to its end on the queue's host. The message says how far it got.
class CallFailed : public UserError {
 public:
  CallFailed(const std::string& message, int exit_status)
      : UserError(message), status(exit_status) {}

  /// What to exit with.
  int status;
};

struct Call {
  /// The subcommand and what follows it, without `--queue`.
  std::vector<std::string> words;
  Arguments arguments;
  /// Takes the command's stdout.
  std::function<void(std::string_view)> output = print;
};

/// Runs a command on the queue's host as if it ran here, and returns its exit status. It takes
/// Ctrl-C for the rest of the process.
int call(const protocol::QueueAddress& address, const Call& command, const Context& context);

}  // namespace jobq::cli::remote
