#pragma once

#include <cstdint>
#include <functional>
#include <set>

#include "base/clock.hpp"

namespace jobq::workers {

/// Pauses other processes' threads, one at a time and for an instant. It sends no signal, so if we
/// are killed meanwhile the kernel lets the thread run on. For the main thread only.
class Tracer {
 public:
  enum class Result : std::uint8_t { paused, gone, refused, unresponsive };

  Tracer();

  /// Calls `look` while the thread is paused, unless that takes longer than `patience` to happen.
  Result while_paused(int thread, Millis patience, const std::function<void()>& look);

  /// A thread that was stuck in the kernel pauses when it comes out, and can be released only then.
  /// Waits for `time`, and releases those that do.
  void rest(Millis time);

 private:
  void release_latecomers();

  std::set<int> latecomers_;
};

}  // namespace jobq::workers
