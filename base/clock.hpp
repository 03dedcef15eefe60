#pragma once

#include <chrono>

namespace jobq {

using Millis = std::chrono::milliseconds;
using Instant = std::chrono::sys_time<Millis>;

class Clock {
 public:
  virtual ~Clock() = default;

  /// Calendar time, for the record and for delays. It may jump.
  [[nodiscard]] virtual Instant now() const = 0;

  /// Time since an arbitrary start, for leases. It never jumps, and runs on while the host sleeps.
  [[nodiscard]] virtual Millis uptime() const = 0;
};

const Clock& system_clock();

}  // namespace jobq
