#pragma once

#include <string>

#include "base/clock.hpp"
#include "workers/probe/tool/findings.hpp"

namespace jobq::workers {

/// Samples the threads that are on a CPU, in the run that began with the process `first`, for
/// `duration` or until the run ends. Returns folded stacks; none if no thread was seen at work.
std::string record_flame(int first, Millis duration, Findings& findings);

}  // namespace jobq::workers
