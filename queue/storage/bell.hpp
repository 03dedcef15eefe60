#pragma once

#include "base/clock.hpp"
#include "base/file.hpp"

// A bell is a file that one process touches to wake others on the same host. It is only a hint: a
// ringer may die between its commit and its ring, so listeners also look from time to time.

namespace jobq::storage {

void ring_bell(const fs::path& bell) noexcept;

/// Hears every ring since it was made: make it first, then look at the queue, then wait.
class BellListener {
 public:
  explicit BellListener(const fs::path& bell);

  /// Returns at a ring, at a signal, or after `limit`.
  void wait(Millis limit) const;

  /// Readable after a ring, until `clear`. Closed if the system has no inotify instance to spare:
  /// then look every `deaf_interval`, as `wait` does.
  [[nodiscard]] const File& file() const { return inotify_; }
  void clear() const;

  static constexpr Millis deaf_interval{50};

 private:
  File inotify_;
};

}  // namespace jobq::storage
