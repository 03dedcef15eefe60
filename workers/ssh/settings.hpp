#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "queue/protocol/remote_shell.hpp"

namespace jobq::ssh {

/// What the user's SSH configuration says about one host, with `~` and `%h` expanded.
struct Settings {
  /// As the user calls it.
  std::string name;
  /// The `ssh` command that would log in to it, for advice.
  std::string by_hand;

  std::string host;
  int port = 22;
  int address_family = 0;
  /// A command whose stdin and stdout lead to the host; empty to connect directly.
  std::vector<std::string> proxy;
  Millis connect_timeout{};
  Millis alive_interval{};
  std::int64_t alive_count = 0;

  std::string host_key_alias;
  /// New keys go into the first.
  std::vector<fs::path> user_known_hosts;
  std::vector<fs::path> global_known_hosts;
  bool accepts_new_hosts = false;
  bool hashes_new_hosts = false;

  std::string user;
  std::vector<fs::path> identities;
  std::vector<fs::path> certificates;
  bool identities_only = false;
  /// The agent's socket; empty for none.
  std::string agent;
  /// Ways to log in that are enabled and that libssh2 lacks, by their names in the protocol.
  std::vector<std::string> other_methods;

  /// A keyword that is set, and that only `ssh` can honour; empty if there is none.
  std::string openssh_keyword;
  /// The command that takes a line in our place; empty if `ssh` is not installed.
  std::vector<std::string> openssh;
  /// The file that records the need for it; empty if the user has no cache folder.
  fs::path openssh_note;
  /// Where a ControlMaster would listen; empty for nowhere.
  fs::path control_path;
};

/// Asks `ssh -G`. Where there is no `ssh`, only `target` and the defaults count. Throws UserError.
Settings settings_for(const protocol::SshTarget& target);

}  // namespace jobq::ssh
