#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "queue/protocol/remote_shell.hpp"

namespace jobq::protocol {

inline constexpr int jobq_not_found = 127;

/// `ssh://user@host:port/path`: a queue on another host.
struct QueueAddress {
  /// As it was written.
  std::string text;
  SshTarget target;
  /// Absolute, or starting with `~/`. Empty for that user's default queue.
  std::string path;
  /// Where jobq is on that host, if the user has said so.
  std::string program;

  /// From `option` (`--queue`), else $JQ_QUEUE; nullopt if that names a file. Throws UsageError.
  static std::optional<QueueAddress> choose(std::string_view option,
                                            const Environment& environment);

  /// A command that runs `jq --queue PATH WORDS…` on the queue's host. If jobq cannot be found
  /// there, it says what to do and exits with `jobq_not_found`.
  [[nodiscard]] std::vector<std::string> jq(const std::vector<std::string>& words) const;
};

}  // namespace jobq::protocol
