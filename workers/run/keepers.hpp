#pragma once

#include <functional>
#include <list>
#include <optional>

#include "queue/model/ids.hpp"
#include "workers/event_loop.hpp"
#include "workers/run/keeper_process.hpp"

namespace jobq {

/// A worker's keepers: as many as have ever been busy at once, each used again and again.
class Keepers {
 public:
  struct Listener {
    std::function<void(const RunId&, const Started&)> started;
    std::function<void(const RunId&, Exit)> ended;
    /// The task's processes may still be there, in this session among others.
    std::function<void(const RunId&, int session)> keeper_died;
    std::function<void(const RunId&, Idleness)> idleness_changed;
  };

  Keepers(EventLoop& loop, const File& spool_lock, Listener listener)
      : loop_(loop), spool_lock_(spool_lock), listener_(std::move(listener)) {}

  /// Throws std::runtime_error if a keeper is needed and cannot be started.
  void run(const RunId& run, const RunOrder& order);

  /// Does nothing if the run has ended.
  void stop(const RunId& run, const StopOrder& order);

 private:
  struct Keeper {
    KeeperProcess process;
    EventLoop::Subscription readable;
    std::optional<RunId> run;
    bool retired = false;
  };

  void listen(std::list<Keeper>::iterator keeper);

  EventLoop& loop_;
  const File& spool_lock_;
  Listener listener_;
  std::list<Keeper> keepers_;
};

}  // namespace jobq
