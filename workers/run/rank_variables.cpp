#include "workers/run/rank_variables.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "workers/host/network.hpp"

namespace jobq::workers {
namespace {

void choose_interface(Environment& environment, const protocol::Launch& launch) {
  // Left to itself, Gloo listens where the host's name resolves to, which is often the loopback.
  const std::string interface = interface_for(launch.address, launch.master_address);
  if (interface.empty()) {
    return;
  }
  environment["JQ_INTERFACE"] = interface;
  environment.try_emplace("GLOO_SOCKET_IFNAME", interface);
  if (launch.nodes > 1) {
    environment.try_emplace("NCCL_SOCKET_IFNAME", "=" + interface);  // Else it is only a prefix.
  }
}

/// Without these, accelerate and Lightning have each rank train alone, or refuse several hosts.
void guide_frameworks(Environment& environment, const protocol::Start& start,
                      const protocol::Launch& launch) {
  if (start.needs.ranks < 2 || value_of(environment, "JQ_AUTO") == "0") {
    return;
  }
  if (launch.gpus.empty()) {
    environment.try_emplace("ACCELERATE_USE_CPU", "true");
  }
  // A rank with several GPUs may start a process for each.
  if (start.gpus.size() > 1) {
    return;
  }
  // Lightning needs devices times nodes to be the number of ranks. CPUs can be counted as one node.
  const bool is_even = launch.local_ranks * launch.nodes == start.needs.ranks;
  const bool as_one_node = !is_even && launch.gpus.empty();
  for (const std::string prefix : {"PL_TRAINER_", "LT_"}) {
    environment.try_emplace(prefix + "DEVICES",
                            std::to_string(as_one_node ? start.needs.ranks : launch.local_ranks));
    environment.try_emplace(prefix + "NUM_NODES", std::to_string(as_one_node ? 1 : launch.nodes));
  }
}

}  // namespace

void forget_submitters_rank(Environment& environment) {
  // RANK alone may be anything, such as that of a LoRA.
  if (!environment.contains("RANK") || !environment.contains("WORLD_SIZE")) {
    return;
  }
  constexpr auto names = std::to_array<std::string_view>(
      {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE",
       "ROLE_NAME", "ROLE_RANK", "ROLE_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "JQ_INTERFACE",
       "ACCELERATE_USE_CPU", "PL_TRAINER_DEVICES", "PL_TRAINER_NUM_NODES", "LT_DEVICES",
       "LT_NUM_NODES"});
  const std::string interface = value_of(environment, "JQ_INTERFACE");
  std::erase_if(environment, [&](const auto& variable) {
    const auto& [name, value] = variable;
    return std::ranges::count(names, name) > 0 || name.starts_with("TORCHELASTIC_") ||
           (name == "GLOO_SOCKET_IFNAME" && value == interface) ||
           (name == "NCCL_SOCKET_IFNAME" && value == "=" + interface);
  });
}

void set_rank_variables(Environment& environment, const protocol::Start& start,
                        const protocol::Launch& launch) {
  using std::to_string;
  environment["RANK"] = environment["ROLE_RANK"] = to_string(start.id.rank);
  environment["WORLD_SIZE"] = environment["ROLE_WORLD_SIZE"] = to_string(start.needs.ranks);
  environment["LOCAL_RANK"] = to_string(launch.local_rank);
  environment["LOCAL_WORLD_SIZE"] = to_string(launch.local_ranks);
  environment["GROUP_RANK"] = to_string(launch.node);
  environment["GROUP_WORLD_SIZE"] = to_string(launch.nodes);
  environment["ROLE_NAME"] = "default";
  environment["MASTER_ADDR"] = launch.master_address;
  environment["MASTER_PORT"] = to_string(launch.master_port);
  // By this one, Lightning and others know not to start processes of their own.
  environment["TORCHELASTIC_RUN_ID"] = "jobq-" + to_string(start.id.task);
  environment["TORCHELASTIC_RESTART_COUNT"] = to_string(start.id.attempt - 1);
  environment["TORCHELASTIC_USE_AGENT_STORE"] = "False";  // Rank 0 serves the store itself.
  environment.try_emplace("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
  choose_interface(environment, launch);
  guide_frameworks(environment, start, launch);
}

}  // namespace jobq::workers
