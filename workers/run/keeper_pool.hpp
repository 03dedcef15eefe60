#pragma once

#include <list>
#include <optional>

#include "workers/event_loop.hpp"
#include "workers/run/keeper_process.hpp"
#include "workers/run/keepers.hpp"

namespace jobq::workers {

/// A worker's keepers: as many as have ever been busy at once, each used again and again.
class KeeperPool final : public Keepers {
 public:
  KeeperPool(EventLoop& loop, const File& spool_lock) : loop_(loop), spool_lock_(spool_lock) {}

  void run(const RunId& run, const RunOrder& order) override;
  void stop(const RunId& run, const StopOrder& order) override { send(run, order); }
  void add_to_log(const RunId& run, const LogNote& note) override { send(run, note); }
  void pause(const RunId& run, PauseOrder order) override { send(run, order); }

 private:
  struct Keeper {
    KeeperProcess process;
    EventLoop::Subscription readable;
    std::optional<RunId> run;
    bool retired = false;
  };

  void send(const RunId& run, const KeeperMessage& message);
  void hear(std::list<Keeper>::iterator keeper);

  EventLoop& loop_;
  const File& spool_lock_;
  std::list<Keeper> keepers_;
};

}  // namespace jobq::workers
