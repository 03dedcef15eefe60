#include "queue/model/lease_watch.hpp"

#include <algorithm>
#include <utility>

namespace jobq {

Millis LeaseWatch::heartbeat(Millis lease) {
  return std::min<Millis>(lease / 6, std::chrono::seconds(5));
}

std::vector<WorkerId> LeaseWatch::observe(Millis uptime, std::span<const Sighting> sightings) {
  const Millis gap = uptime - std::exchange(last_look_, uptime);
  const std::map<WorkerId, Silence> before = std::exchange(silences_, {});
  std::vector<WorkerId> expired;
  for (const Sighting& seen : sightings) {
    const auto known = before.find(seen.worker);
    const bool unbroken = known != before.end() && known->second.sequence == seen.sequence &&
                          gap <= 3 * heartbeat(seen.lease);
    const Millis since = unbroken ? known->second.since : uptime;
    silences_[seen.worker] = {.sequence = seen.sequence, .since = since};
    if (uptime - since >= seen.lease) {
      expired.push_back(seen.worker);
    }
  }
  return expired;
}

}  // namespace jobq
