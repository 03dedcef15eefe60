#pragma once

#include "base/clock.hpp"

namespace jobq {

class FakeClock final : public Clock {
 public:
  Instant now() const override { return now_; }
  Millis uptime() const override { return uptime_; }

  void advance(Millis time) {
    now_ += time;
    uptime_ += time;
  }

  /// As when someone sets the date.
  void jump(Millis time) { now_ += time; }

 private:
  Instant now_{std::chrono::sys_days(std::chrono::year(2030) / 1 / 2)};
  Millis uptime_{0};
};

}  // namespace jobq
