#include "workers/host/gpu_discovery.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

namespace jobq::workers {

const NvmlDevice* find_device(std::string_view id, const std::vector<NvmlDevice>& devices) {
  const auto is_named = [id](const NvmlDevice& device) {
    return id == std::to_string(device.index) ||
           (id.starts_with("GPU-") && device.uuid.starts_with(id));
  };
  return std::ranges::count_if(devices, is_named) == 1 ? &*std::ranges::find_if(devices, is_named)
                                                       : nullptr;
}

std::vector<std::string> visible_device_ids(const std::vector<NvmlDevice>& devices,
                                            const Environment& environment) {
  std::vector<std::string> ids;
  const auto visible = environment.find("CUDA_VISIBLE_DEVICES");
  if (visible == environment.end()) {
    for (const NvmlDevice& device : devices) {
      ids.push_back(std::to_string(device.index));
    }
    return ids;
  }
  std::istringstream list(visible->second);
  for (std::string id; std::getline(list >> std::ws, id, ',');) {
    id.erase(id.find_last_not_of(' ') + 1);
    if (std::size_t place = 0;
        std::from_chars(id.data(), id.data() + id.size(), place).ptr == id.data() + id.size() &&
        !id.empty()) {
      // CUDA numbers only the devices that it can open, and NVML numbers them all.
      id = place < devices.size() ? std::to_string(devices[place].index) : "";
    }
    // NVML does not list the slices of a partitioned device among the devices.
    const bool is_slice = id.starts_with("MIG-") && !devices.empty();
    if (!is_slice && find_device(id, devices) == nullptr) {
      break;  // As CUDA does, which is why "-1" hides them all.
    }
    if (std::ranges::count(ids, id) == 0) {
      ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace jobq::workers
