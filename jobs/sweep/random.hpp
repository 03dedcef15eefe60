#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace jobq::sweep {

/// SplitMix64. The distributions of <random> differ between libraries, and a seed must not.
class Random {
 public:
  /// Each `stream` of a seed is independent of the others.
  Random(std::uint64_t seed, std::uint64_t stream) : state_(mixed(mixed(seed) + stream)) {}

  /// In [0, 1).
  double uniform() {
    state_ += 0x9E3779B97F4A7C15U;
    return static_cast<double>(mixed(state_) >> 11U) * 0x1p-53;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};

}  // namespace jobq::sweep
