#pragma once

#include "clients/cli/remote/dialogue.hpp"

namespace jobq::cli {

/// Throws UsageError unless stdin and stdout are a terminal.
void require_terminal_for_shell();

/// Joins this terminal to the one that `serve_terminal` makes at the other end, until the program
/// on that one ends. The terminal is restored however this process ends. Throws PipeError.
remote::Exit attach_terminal(remote::Dialogue& dialogue);

}  // namespace jobq::cli
