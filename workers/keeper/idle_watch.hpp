#pragma once

#include <chrono>
#include <cstdint>

#include "base/clock.hpp"

namespace jobq::workers {

/// Tells whether this process's descendants have done nothing for a while. One that waits still
/// wakes now and then, so a little work does not count: 2% of a CPU, or 1M read and written.
class IdleWatch {
 public:
  explicit IdleWatch(Millis patience) : patience_(patience) {}

  /// Call it often. `told` is any number that changes when the task prints or reports.
  bool is_idle(std::int64_t told);

 private:
  using Stopwatch = std::chrono::steady_clock;

  struct Work {
    Millis cpu{0};
    std::int64_t bytes = 0;
    std::int64_t told = 0;
    bool waits_for_disk = false;
  };

  static Work work_so_far();

  Millis patience_;
  Work before_;
  Stopwatch::time_point since_ = Stopwatch::now();
  Stopwatch::time_point next_look_;
  bool is_idle_ = false;
};

}  // namespace jobq::workers
