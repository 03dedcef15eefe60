#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "queue/model/ids.hpp"

namespace jobq {

/// One observer's view of which workers have fallen silent.
///
/// A deadline in the database would be simpler, but a sleeping laptop, a clock jump or a long lock
/// would then expire every lease at once. So a worker is given up only by someone who has watched
/// it for a whole lease, without a gap, and has not seen it make a request.
class LeaseWatch {
 public:
  struct Sighting {
    WorkerId worker = 0;
    std::int64_t sequence = 0;
    Millis lease{0};
  };

  /// How often a worker makes a request, and so how often an observer looks.
  static Millis heartbeat(Millis lease);

  /// Returns the workers whose lease has run out.
  std::vector<WorkerId> observe(Millis uptime, std::span<const Sighting> sightings);

 private:
  struct Silence {
    std::int64_t sequence = 0;
    Millis since{0};
  };

  std::map<WorkerId, Silence> silences_;
  Millis last_look_{0};
};

}  // namespace jobq
