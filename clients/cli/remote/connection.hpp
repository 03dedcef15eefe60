#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/subprocess.hpp"
#include "clients/cli/remote/dialogue.hpp"
#include "queue/protocol/queue_address.hpp"

namespace jobq::cli::remote {

/// The SSH program, with a jobq on the queue's host at its other end.
class Connection {
 public:
  /// `words` name the command that answers, if that is not jq itself.
  explicit Connection(protocol::QueueAddress address, std::vector<std::string> words = {});

  /// To a jobq there that will serve a terminal.
  static Connection for_terminal(protocol::QueueAddress address);

  /// With any other command that leads to a dialogue.
  Connection(const std::vector<std::string>& command, Millis longest_silence);

  /// Shared, since the thread that passes on Ctrl-C outlives everything.
  [[nodiscard]] const std::shared_ptr<Dialogue>& dialogue() const { return dialogue_; }

  struct Failure {
    int status = protocol::ssh_failed;
    /// What SSH, the login shell and jobq wrote to stderr.
    std::string complaint;
  };

  /// For when the dialogue has broken off.
  [[nodiscard]] Failure failure() const;

 private:
  File errors_;
  /// Unset if it could not be run.
  std::optional<Subprocess> ssh_;
  std::shared_ptr<Dialogue> dialogue_;
};

}  // namespace jobq::cli::remote
