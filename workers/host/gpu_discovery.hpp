#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "workers/host/nvml.hpp"

namespace jobq::workers {

/// The device that an index, or a UUID or its unambiguous start, names; null if there is none.
const NvmlDevice* find_device(std::string_view id, const std::vector<NvmlDevice>& devices);

/// The ids of those `devices` that CUDA_VISIBLE_DEVICES lets a program see.
std::vector<std::string> visible_device_ids(const std::vector<NvmlDevice>& devices,
                                            const Environment& environment);

}  // namespace jobq::workers
