#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/clock.hpp"

// Whose turn it is on a host's GPUs. Each worker works that out from what all of them publish.

namespace jobq::workers {

/// What one worker publishes. Devices go by the names of their locks.
struct Standing {
  /// A worker that holds or wants a device renews its standing well within this.
  static constexpr Millis lifetime = std::chrono::seconds(5);
  static constexpr Millis half_life = std::chrono::hours(1);

  uid_t user = 0;
  /// Unique on the host.
  std::string worker;
  bool is_alive = true;

  Instant at;
  /// How many devices it had held on average by then, with the recent past counting most.
  double use = 0;
  /// The same for the workers of its user that have ended.
  double inherited_use = 0;
  std::set<std::string> held;
  /// Its next task waits for some of these.
  std::set<std::string> wanted;

  /// False for a worker that is dead, frozen, or stuck in a call to its queue.
  [[nodiscard]] bool is_current(Instant now) const;

  /// Lets the use fade, and adds what it has held meanwhile.
  void advance_to(Instant now);
};

/// The devices that `own` must leave alone, each with the user whom it is kept for.
///
/// The line is ordered by each user's use, and then by each worker's. A device is kept for the
/// first in line who wants it, until that one has all that it needs. A worker that waits takes
/// nothing, and all see the same line, so no two can wait for each other.
std::map<std::string, uid_t> kept_for_others(const Standing& own, std::vector<Standing> others,
                                             Instant now);

}  // namespace jobq::workers
