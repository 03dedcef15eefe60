#include "workers/undertaker.hpp"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "queue/files/processes.hpp"
#include "workers/run/recovery.hpp"

namespace jobq {

Undertaker::Undertaker(EventLoop& loop, const QueuePaths& queue, const Workplace& own,
                       std::function<void()> on_recovered)
    : loop_(loop), queue_(queue), own_(own), on_recovered_(std::move(on_recovered)) {}

void Undertaker::clear_old_spools() {
  for (const WorkerId worker : Spool::owners(queue_.spools())) {
    if (worker != own_.worker) {
      try_to_recover(worker);
    }
  }
}

void Undertaker::watch(const std::vector<Peer>& peers) {
  for (const Peer& peer : peers) {
    if (!recovered_.contains(peer.id) && is_known_dead(peer.process)) {
      try_to_recover(peer.id);
    }
  }
}

bool Undertaker::is_busy(const std::vector<Peer>& peers) const {
  return !under_way_.empty() ||
         std::ranges::any_of(peers, [](const Peer& peer) { return is_known_dead(peer.process); });
}

void Undertaker::try_to_recover(WorkerId worker) {
  if (!under_way_.insert(worker).second) {
    return;
  }
  loop_.offload(
      EventLoop::Lane::files,
      [this, worker] {
        // It stays locked while the dead worker's keepers are still killing their tasks.
        std::optional<Spool> spool = Spool::take_over(queue_.spools(), worker);
        const bool is_ours = spool.has_value();
        if (is_ours) {
          recover({.queue = own_.queue,
                   .worker = worker,
                   .storage = own_.storage,
                   .spool = std::move(*spool)},
                  *open_file_link(queue_));
        }
        return [this, worker, is_ours] {
          under_way_.erase(worker);
          if (is_ours) {
            spdlog::info("cleared up after worker {}, which is gone", worker);
            recovered_.insert(worker);
            on_recovered_();
          }
        };
      },
      [this, worker](const std::string& error) {
        spdlog::warn("cannot yet clear up after worker {}: {}", worker, error);
        under_way_.erase(worker);
      });
}

}  // namespace jobq
