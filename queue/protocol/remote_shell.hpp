#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::protocol {

/// Whom to log in as, and how. What is unset comes from the user's SSH configuration.
struct SshTarget {
  /// A name, an address or an alias.
  std::string host;
  std::string user;
  std::optional<int> port;
  /// As `ssh -F`.
  std::string config;
  /// As `ssh -o`: "IdentityFile=/path".
  std::vector<std::string> options;
  /// "libssh2", the default, or "openssh".
  std::string transport;
  /// OpenSSH may use a ControlMaster that is open. Not for workers: on a shared connection,
  /// heartbeats would wait behind files, and share their fate.
  bool may_share_connection = false;
};

/// The status with which either transport exits when it could not connect or was cut off.
inline constexpr int ssh_failed = 255;

/// A command that runs one more word, a line for the login shell, on `target`, and carries its
/// stdin, stdout, stderr and exit status. It never prompts, and gives up on a dead connection.
/// Throws UsageError for a target that is malformed.
std::vector<std::string> remote_shell(SshTarget target);

/// The words that tell either transport all of `target` but its host.
std::vector<std::string> ssh_options(const SshTarget& target);

/// `[user@]host[:port]`, with an IPv6 address in brackets if it has a port. Throws UsageError.
SshTarget parse_ssh_target(std::string_view text);

/// Our programs' stderr without the "NAME: error: ", for a message that has a lead of its own.
std::string without_labels(std::string complaint);

/// Whether either transport's complaint is of a refused login. Hosts ban an address that keeps
/// failing to log in, so the next try should wait.
bool is_refused_login(std::string_view complaint);

/// A line that has `sh` run `script`, whether the login shell is bash, zsh, fish or tcsh.
std::string login_line(std::string_view script);

}  // namespace jobq::protocol
