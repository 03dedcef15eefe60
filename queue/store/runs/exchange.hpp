#pragma once

#include <vector>

#include "queue/model/lease_watch.hpp"
#include "queue/protocol/messages.hpp"
#include "queue/store/records.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// The queue's side of its conversation with one worker.
class Exchange {
 public:
  explicit Exchange(Store& store) : store_(store) {}

  WorkerId join(const protocol::Hello& hello, std::optional<MachineId> machine = std::nullopt);

  /// One transaction: records what happened, and says what to start and stop. If it throws, or the
  /// reply is lost, send it all again: nothing is recorded twice, and the starts come again.
  protocol::Reply exchange(const protocol::Request& request);

 private:
  protocol::Reply transact(const protocol::Request& request);
  protocol::Reply answer_fresh(Writer& writer, WorkerRecord& worker,
                               const protocol::Request& request);

  Store& store_;
  LeaseWatch watch_;
};

/// Gives up the silent workers on pools' machines. Other workers leave them alone, because they
/// have no way to be heard while `jq pool run` is not running.
class PoolWatch {
 public:
  explicit PoolWatch(Store& store) : store_(store) {}

  /// Call it as often as those workers' heartbeats: a gap starts the watch afresh.
  void look();

 private:
  Store& store_;
  LeaseWatch watch_;
};

}  // namespace jobq::store
