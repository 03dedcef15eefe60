#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>

#include "base/clock.hpp"
#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// Tells whether this process's descendants have done nothing for the order's patience. One that
/// waits still wakes now and then, so a little work does not count: 2% of a CPU, or 1M read and
/// written.
///
/// A stall must also be seen in a task that polls, that has a thread reading its own statistics, or
/// that hangs on a dead mount. So there the allowances are larger, and a wait for a disk is no
/// work.
class IdleWatch {
 public:
  explicit IdleWatch(const RunOrder& order)
      : patience_(order.patience_ms),
        is_for_stall_(order.watches_for_stall),
        container_marker_(order.stop_script.empty() ? ""
                                                    : value_of(order.environment, "JQ_MARKER")) {}

  /// Call it several times a second. `told` is any number that changes when the task prints or
  /// reports.
  Idleness look(std::int64_t told);

 private:
  using Stopwatch = std::chrono::steady_clock;

  struct Work {
    /// See `watched_`.
    Millis at{0};
    Millis cpu{0};
    /// Of the processes' main threads.
    std::int64_t sleeps = 0;
    std::int64_t bytes = 0;
    std::int64_t told = 0;
    bool waits_for_disk = false;
  };

  /// A time without work of some kind.
  struct Pause {
    Work before;
    bool has_lasted = false;
  };

  [[nodiscard]] std::set<int> processes() const;
  [[nodiscard]] Work work_so_far() const;
  [[nodiscard]] bool has_spoken(const Work& before, const Work& now) const;
  [[nodiscard]] bool has_computed(const Work& before, const Work& now) const;
  void extend(Pause& pause, const Work& now, bool is_broken) const;

  Millis patience_;
  bool is_for_stall_;
  /// Set if the work is done in a container, by processes that need not be descendants.
  std::string container_marker_;
  /// Leaves out the times when this process was suspended, as the task then was too.
  Millis watched_{0};
  Stopwatch::time_point called_at_ = Stopwatch::now();
  Millis next_look_{0};
  Pause idleness_;
  Pause silence_;
};

}  // namespace jobq::workers
