#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "queue/model/state.hpp"

namespace jobq::workers {

/// Tells a broken device, which would fail a whole sweep in seconds, from a broken sweep, which
/// must not leave the devices paused. Times are the clock's uptime.
class GpuHealth {
 public:
  static constexpr int failures_to_pause = 5;
  static constexpr Millis quick_failure = std::chrono::seconds(30);
  static constexpr Millis pause = std::chrono::minutes(5);

  /// `usable` are the worker's devices that are not in other hands, paused or not.
  void record_run(const std::vector<std::string>& ids, Outcome outcome, Millis duration,
                  const std::set<std::string>& usable, Millis now);

  [[nodiscard]] bool is_paused(const std::string& id, Millis now) const;

 private:
  std::map<std::string, int> failures_in_a_row_;
  std::map<std::string, Millis> paused_until_;
  /// Tasks have failed on every device, and none has done better since.
  bool tasks_are_at_fault_ = false;
};

}  // namespace jobq::workers
