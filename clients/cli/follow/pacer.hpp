#pragma once

#include <algorithm>
#include <functional>

#include "base/clock.hpp"

namespace jobq::cli {

/// Runs a chore at intervals, and more rarely if it would take over a twentieth of the time.
class Pacer {
 public:
  Pacer(const Clock& clock, Millis interval)
      : clock_(clock), interval_(interval), due_(clock.uptime() + interval) {}

  void run_if_due(const std::function<void()>& chore) {
    if (const Millis start = clock_.uptime(); start >= due_) {
      chore();
      due_ = start + std::max(interval_, 20 * (clock_.uptime() - start));
    }
  }

 private:
  const Clock& clock_;
  Millis interval_;
  Millis due_;
};

}  // namespace jobq::cli
