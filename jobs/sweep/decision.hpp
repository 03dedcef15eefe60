#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "jobs/sweep/settings.hpp"
#include "jobs/sweep/trials.hpp"

namespace jobq::sweep {

struct Stop {
  std::int64_t child = 0;
  std::string reason;
};

struct Tally {
  std::size_t unfinished = 0;
  std::size_t succeeded = 0;
  /// Also the cancelled ones.
  std::size_t stopped = 0;
  std::size_t failed = 0;

  [[nodiscard]] std::size_t ended() const { return succeeded + stopped + failed; }
  [[nodiscard]] std::size_t added() const { return unfinished + ended(); }
};

/// What one attempt of a sweep asks of the queue, and how the sweep stands then.
struct Decision {
  std::vector<Point> new_trials;
  std::vector<Stop> stops;
  /// The trials that lose their checkpoints, and the best ones, which keep theirs.
  std::vector<std::int64_t> discarded;
  std::vector<std::int64_t> kept;
  /// The best few trials that succeeded with a finite score, from the best on.
  std::vector<Trial> leaders;
  Tally tally;
  /// Once no trial is unfinished, exactly one of these is set.
  std::string why_ended;
  std::string failure;
};

/// A sweep keeps no state, so this is all that it does each time that it is woken. `sweep` is its
/// id, for messages, and `now` is in seconds since 1970.
Decision decide(const Settings& settings, std::vector<Trial> trials, std::int64_t sweep,
                double now);

}  // namespace jobq::sweep
