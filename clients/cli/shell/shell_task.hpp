#pragma once

#include <span>
#include <string>
#include <string_view>

#include "queue/model/interactive_shell.hpp"

// The two ends of the socket that a shell's task listens on. Neither is a command for people.
// The socket's name is abstract, so a kill leaves no file, and each end checks the other's user.

namespace jobq::cli {

inline constexpr std::string_view attach_shell_word = "attach-shell";

/// Gives the task its socket's name. Other users could read a command line, and take the name.
inline constexpr const char* shell_socket_variable = "JQ_SHELL_SOCKET";

/// The task: waits briefly for `attach_shell`, and serves `command`, or else the user's shell.
int serve_shell(std::span<const std::string> command);

/// Joins stdin and stdout to the socket of that name, on this host.
int attach_shell(const std::string& name);

}  // namespace jobq::cli
