#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "workers/event_loop.hpp"
#include "workers/link/link.hpp"
#include "workers/run/workplace.hpp"

namespace jobq::workers {

/// Notices the workers of this host that have died, and recovers their tasks without waiting for a
/// lease to run out.
class DeadWorkerRecovery {
 public:
  /// `on_recovered` is called when tasks may have come back to the queue.
  DeadWorkerRecovery(EventLoop& loop, const Link& link, fs::path spools, const Workplace& own,
                     std::function<void()> on_recovered);

  /// Call it before the first claim, which could rerun what one of them has finished. It blocks,
  /// unless files have to travel: then there is a reason to pause until it is done.
  void clear_old_spools();
  [[nodiscard]] std::string reason_to_pause() const;

  /// Call it a few times a second.
  void watch(const std::vector<protocol::Peer>& peers);

  [[nodiscard]] bool is_recovering() const { return !under_way_.empty(); }
  /// Whether a dead worker among these still holds tasks, or one is being recovered.
  [[nodiscard]] bool is_busy(const std::vector<protocol::Peer>& peers) const;

 private:
  bool recover_if_abandoned(WorkerId worker) const;
  void try_to_recover(WorkerId worker);
  void note_failure(WorkerId worker, const std::string& error);

  EventLoop& loop_;
  const Link& link_;
  fs::path spools_;
  const Workplace& own_;
  std::function<void()> on_recovered_;
  std::set<WorkerId> under_way_;
  std::set<WorkerId> recovered_;
  /// Those that were found at the start, until each has had its first try.
  std::set<WorkerId> before_claims_;
  /// With the uptime of the next try.
  std::map<WorkerId, Millis> failed_;
};

}  // namespace jobq::workers
