#pragma once

#include <string>

#include "workers/host/gpu_set.hpp"

namespace jobq::workers {

/// What `jq-worker --describe` prints, and `jq doctor` reads: one line of JSON.
std::string describe_host(const Capacity& capacity, GpuSet& gpus);

}  // namespace jobq::workers
