#include "workers/undertaker.hpp"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "queue/files/processes.hpp"
#include "workers/run/recovery.hpp"

namespace jobq {
namespace {

void log_failure(WorkerId worker, std::string_view error) {
  spdlog::warn("cannot yet clear up after worker {}: {}", worker, error);
}

}  // namespace

Undertaker::Undertaker(EventLoop& loop, const Link& link, fs::path spools, const Workplace& own,
                       std::function<void()> on_recovered)
    : loop_(loop),
      link_(link),
      spools_(std::move(spools)),
      own_(own),
      on_recovered_(std::move(on_recovered)) {}

void Undertaker::clear_old_spools() {
  for (const WorkerId worker : Spool::owners(spools_)) {
    try {
      if (worker != own_.worker) {
        recover_if_abandoned(worker);
      }
    } catch (const std::runtime_error& error) {
      log_failure(worker, error.what());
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

bool Undertaker::recover_if_abandoned(WorkerId worker) const {
  // It stays locked while the dead worker's keepers are still killing their tasks.
  std::optional<Spool> spool = Spool::take_over(spools_, worker);
  if (!spool) {
    return false;
  }
  recover({.queue = own_.queue,
           .worker = worker,
           .storage = own_.storage,
           .mirror = own_.mirror,
           .spool = std::move(*spool)},
          *link_.open_another());
  spdlog::info("cleared up after worker {}, which is gone", worker);
  return true;
}

void Undertaker::try_to_recover(WorkerId worker) {
  if (!under_way_.insert(worker).second) {
    return;
  }
  loop_.offload(
      EventLoop::Lane::files,
      [this, worker] {
        return [this, worker, is_ours = recover_if_abandoned(worker)] {
          under_way_.erase(worker);
          if (is_ours) {
            recovered_.insert(worker);
            on_recovered_();
          }
        };
      },
      [this, worker](const std::string& error) {
        log_failure(worker, error);
        under_way_.erase(worker);
      });
}

}  // namespace jobq
