#pragma once

#include <functional>
#include <set>
#include <vector>

#include "workers/event_loop.hpp"
#include "workers/link/link.hpp"
#include "workers/run/workplace.hpp"

namespace jobq {

/// Notices the workers of this host that have died, and recovers their tasks without waiting for a
/// lease to run out.
class Undertaker {
 public:
  /// `on_recovered` is called when tasks may have come back to the queue.
  Undertaker(EventLoop& loop, const Link& link, fs::path spools, const Workplace& own,
             std::function<void()> on_recovered);

  /// Blocks. Call it before the first claim, which could rerun what one of them has finished.
  void clear_old_spools();

  /// Call it a few times a second.
  void watch(const std::vector<Peer>& peers);

  /// Whether a dead worker among these still holds tasks, or one is being recovered.
  [[nodiscard]] bool is_busy(const std::vector<Peer>& peers) const;

 private:
  bool recover_if_abandoned(WorkerId worker) const;
  void try_to_recover(WorkerId worker);

  EventLoop& loop_;
  const Link& link_;
  fs::path spools_;
  const Workplace& own_;
  std::function<void()> on_recovered_;
  std::set<WorkerId> under_way_;
  std::set<WorkerId> recovered_;
};

}  // namespace jobq
