#include "workers/description.hpp"

#include <nlohmann/json.hpp>

#include "workers/delegated_cgroup.hpp"

namespace jobq::workers {

std::string describe_host(const Capacity& capacity, GpuSet& gpus) {
  nlohmann::ordered_json host{{"cpus", capacity.cpus},
                              {"memory", capacity.memory},
                              {"gpus", nlohmann::ordered_json::array()},
                              {"unavailable_gpus", gpus.hold_free()},
                              {"notices", nlohmann::ordered_json::array()},
                              {"memory_limits", take_delegated_cgroup() ? "cgroup" : "sampling"}};
  for (const Gpu& gpu : capacity.gpus) {
    host["gpus"].push_back(
        {{"id", gpu.id}, {"model", gpu.model}, {"cuda_name", gpus.cuda_names().at(gpu.id)}});
  }
  for (const protocol::Notice& notice : gpus.take_notices()) {
    host["notices"].push_back({{"kind", notice.kind}, {"detail", notice.detail}});
  }
  return host.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace jobq::workers
