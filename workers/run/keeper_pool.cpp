#include "workers/run/keeper_pool.hpp"

#include <algorithm>
#include <utility>

namespace jobq::workers {

void KeeperPool::run(const RunId& run, const RunOrder& order) {
  auto keeper = std::ranges::find_if(
      keepers_, [](const Keeper& candidate) { return !candidate.run && !candidate.retired; });
  if (keeper == keepers_.end()) {
    keeper = keepers_.insert(keeper, {.process = KeeperProcess::start(spool_lock_)});
    keeper->readable =
        loop_.when_readable(keeper->process.channel.descriptor(), [this, keeper] { hear(keeper); });
  }
  keeper->run = run;
  keeper->process.channel.send(order);
}

void KeeperPool::send(const RunId& run, const KeeperMessage& message) {
  if (const auto keeper = std::ranges::find(keepers_, run, &Keeper::run);
      keeper != keepers_.end()) {
    keeper->process.channel.send(message);
  }
}

void KeeperPool::hear(std::list<Keeper>::iterator keeper) {
  KeeperChannel& channel = keeper->process.channel;
  while (std::optional<KeeperMessage> message = channel.receive()) {
    if (const auto* started = std::get_if<Started>(&*message)) {
      listener().started(keeper->run.value(), *started);
    } else if (const auto* idleness = std::get_if<Idleness>(&*message)) {
      listener().idleness_changed(keeper->run.value(), *idleness);
    } else if (auto* exit = std::get_if<Exit>(&*message)) {
      keeper->retired = exit->stuck;
      listener().ended(std::exchange(keeper->run, std::nullopt).value(), std::move(*exit));
    }
  }
  if (!channel.is_closed()) {
    return;
  }
  keeper->process.reap();
  keeper->retired = true;
  keeper->readable.reset();
  if (keeper->run) {
    listener().keeper_died(std::exchange(keeper->run, std::nullopt).value(), keeper->process.pid());
  }
  // Later, since the loop still watches the socket until this call has returned.
  loop_.post([this, keeper] { keepers_.erase(keeper); });
}

}  // namespace jobq::workers
