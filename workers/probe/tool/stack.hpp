#pragma once

#include <string>

#include "workers/probe/tool/findings.hpp"

namespace jobq::workers {

/// Where each thread is, in the run that began with the process `first`. Empty if none could be
/// read.
std::string describe_stacks(int first, Findings& findings);

}  // namespace jobq::workers
