#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "queue/model/ids.hpp"

namespace jobq::workers {

/// A run whose first process has started, and has not been seen to end.
struct LiveRun {
  RunId id;
  int pid = 0;
  std::vector<std::string> gpus;
  /// The uptime at which its Start came.
  Millis received_at{0};
  /// It has whole GPUs, which can wait for each other or for those of other ranks.
  bool may_spin = false;
  /// Its `--stall`, while it has been silent for that long. `is_idle` if it has used no CPU either.
  std::optional<Millis> silent_for;
  bool is_idle = false;
};

}  // namespace jobq::workers
