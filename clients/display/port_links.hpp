#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "queue/protocol/remote_shell.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/store.hpp"

// Links to a task's servers. They lead to the loopback of the task's host, where most listen.

namespace jobq::display {

/// The logins that lead from a browser's machine to this host, each as words for `ssh`.
using Logins = std::vector<std::string>;

/// Tells the queue's host the Logins of a caller with an ssh:// address, one a line.
inline constexpr const char* logins_variable = "JQ_SSH_LOGINS";

/// Those of whoever gave this command. None if they sit at this host.
Logins users_logins(const Environment& environment);

/// The value of `logins_variable` for a command that goes on to `target`.
std::string logins_through(const protocol::SshTarget& target, const Environment& environment);

/// For someone elsewhere, of whom nothing is known.
Logins likely_logins(const Environment& environment);

struct PortLink {
  /// Empty if there is no way to it.
  std::string url;
  /// The command that must be running on the browser's machine, if any.
  std::string tunnel;
  /// For a server that listens on its host's network address. May be empty.
  std::string network_url;
};

/// For a row of the `ports` view.
PortLink link_to_port(store::Store& store, const store::ViewRow& port, Logins logins);

}  // namespace jobq::display
