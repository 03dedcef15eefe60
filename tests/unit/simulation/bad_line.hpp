#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tests/unit/simulation/stage.hpp"

namespace jobq::simulation {

/// A host's way to the queue. It loses, repeats and holds up what goes down it.
class BadLine {
 public:
  explicit BadLine(Stage& stage) : stage_(stage) {}

  /// Opens a connection for a new worker.
  WorkerId join(const protocol::Hello& hello, std::optional<MachineId> machine);

  /// As Link::exchange.
  protocol::Reply exchange(const protocol::Request& request);

  /// A request that was held up, or a copy of one, reaches the queue. Nobody waits for its reply.
  void deliver_late_request();
  [[nodiscard]] bool is_empty() const { return late_.empty(); }

  void cut_for(Millis time) { cut_until_ = stage_.clock.uptime() + time; }
  [[nodiscard]] bool is_cut() const { return stage_.lasts_until(cut_until_); }

 private:
  struct Letter {
    protocol::Request request;
    std::shared_ptr<store::Exchange> connection;
  };

  std::optional<protocol::Reply> send(const Letter& letter);
  std::optional<protocol::Reply> deliver(const Letter& letter);

  Stage& stage_;
  std::shared_ptr<store::Exchange> connection_;
  std::vector<Letter> late_;
  Millis cut_until_{0};
};

}  // namespace jobq::simulation
