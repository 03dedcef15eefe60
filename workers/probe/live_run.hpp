#pragma once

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
};

}  // namespace jobq::workers
