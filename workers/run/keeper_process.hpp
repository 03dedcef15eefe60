#pragma once

#include <utility>

#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// The worker's end of a jq-keeper. Destroying it closes the socket, on which the keeper kills its
/// task and exits. It must never be killed itself, which would orphan the task.
class KeeperProcess {
 public:
  /// Throws std::runtime_error if it cannot be started.
  static KeeperProcess start(const File& spool_lock);

  KeeperChannel channel;

  /// Also the id of its session.
  [[nodiscard]] int pid() const { return pid_; }

  /// Call once the channel has closed.
  void reap() const;

 private:
  KeeperProcess(File socket, int pid) : channel(std::move(socket)), pid_(pid) {}

  int pid_;
};

fs::path keeper_program();

}  // namespace jobq::workers
