#pragma once

#include <string>

#include "base/errors.hpp"
#include "base/flag.hpp"
#include "base/subprocess.hpp"
#include "workers/ssh/settings.hpp"

// Where libssh2 cannot get in, the program `ssh` runs the line. That is decided before a channel is
// opened or stdin is read, so the line runs once and gets all its input.

namespace jobq::ssh {

/// libssh2 has failed where `ssh` may not.
class NeedsOpenssh : public UserError {
 public:
  using UserError::UserError;
};

/// Whether libssh2 gave way to `ssh` within the last day, with the same host and configuration.
/// Hosts ban an address that keeps failing, so it is not tried at each connection.
bool has_needed_openssh(const Settings& settings);

/// Makes this process `ssh`. Throws std::system_error.
[[noreturn]] void become_openssh(const Settings& settings, const std::string& line);

/// A fork that is ready to become `ssh`, with the environment and the privileges that this process
/// gives up before it talks to a host. It is killed when this is destroyed.
class OpensshStandby {
 public:
  OpensshStandby(const Settings& settings, const std::string& line);
  OpensshStandby(const OpensshStandby&) = delete;
  OpensshStandby& operator=(const OpensshStandby&) = delete;
  ~OpensshStandby();

  /// Leaves stdin and stdout to `ssh`, and returns its exit status.
  [[nodiscard]] int take_over() const;

 private:
  Flag is_needed_;
  Subprocess process_;
};

}  // namespace jobq::ssh
