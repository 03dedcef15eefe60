#include "workers/dead_worker_recovery.hpp"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/processes.hpp"
#include "workers/run/recovery.hpp"

namespace jobq::workers {
namespace {

constexpr Millis pause_after_failure = std::chrono::seconds(1);

}  // namespace

DeadWorkerRecovery::DeadWorkerRecovery(EventLoop& loop, const Link& link, fs::path spools,
                                       const Workplace& own, std::function<void()> on_recovered)
    : loop_(loop),
      link_(link),
      spools_(std::move(spools)),
      own_(own),
      on_recovered_(std::move(on_recovered)) {}

void DeadWorkerRecovery::clear_old_spools() {
  for (const WorkerId worker : Spool::owners(spools_)) {
    if (worker == own_.worker) {
      continue;
    }
    if (own_.mirror != nullptr) {
      before_claims_.insert(worker);
      try_to_recover(worker);
      continue;
    }
    try {
      recover_if_abandoned(worker);
    } catch (const std::runtime_error& error) {
      note_failure(worker, error.what());
    }
  }
}

std::string DeadWorkerRecovery::reason_to_pause() const {
  return before_claims_.empty() ? "" : "it is delivering what an earlier worker left";
}

void DeadWorkerRecovery::note_failure(WorkerId worker, const std::string& error) {
  if (failed_.insert_or_assign(worker, loop_.clock().uptime() + pause_after_failure).second) {
    spdlog::warn("cannot yet clear up after worker {}: {}", worker, error);
  }
}

void DeadWorkerRecovery::watch(const std::vector<protocol::Peer>& peers) {
  for (const protocol::Peer& peer : peers) {
    if (!recovered_.contains(peer.id) && !failed_.contains(peer.id) &&
        is_known_dead(peer.process)) {
      try_to_recover(peer.id);
    }
  }
  for (const auto& [worker, next_try] : failed_) {
    if (loop_.clock().uptime() >= next_try) {
      try_to_recover(worker);
    }
  }
}

bool DeadWorkerRecovery::is_busy(const std::vector<protocol::Peer>& peers) const {
  return is_recovering() || std::ranges::any_of(peers, [](const protocol::Peer& peer) {
           return is_known_dead(peer.process);
         });
}

bool DeadWorkerRecovery::recover_if_abandoned(WorkerId worker) const {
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

void DeadWorkerRecovery::try_to_recover(WorkerId worker) {
  if (!under_way_.insert(worker).second) {
    return;
  }
  loop_.offload(
      EventLoop::Lane::files,
      [this, worker] {
        return [this, worker, is_ours = recover_if_abandoned(worker)] {
          under_way_.erase(worker);
          failed_.erase(worker);
          if (is_ours) {
            recovered_.insert(worker);
          }
          if (before_claims_.erase(worker) > 0 || is_ours) {
            on_recovered_();
          }
        };
      },
      [this, worker](const std::string& error) {
        note_failure(worker, error);
        under_way_.erase(worker);
        if (before_claims_.erase(worker) > 0) {
          on_recovered_();
        }
      });
}

}  // namespace jobq::workers
