#pragma once

#include <chrono>
#include <ctime>

namespace jobq::top {

/// The processor time used since it was made. What was costly to read is read less often, and
/// unlike the time on the wall, this does not grow on a busy host.
class CpuWatch {
 public:
  [[nodiscard]] std::chrono::microseconds used() const {
    static_assert(CLOCKS_PER_SEC == 1'000'000);
    return std::chrono::microseconds(std::clock() - start_);
  }

 private:
  std::clock_t start_ = std::clock();
};

}  // namespace jobq::top
