#include "provisioners/bootstrap/machine_folder.hpp"

namespace jobq::provisioners {

std::string jobq_folder(const PoolSpec& pool) {
  return sh_path(pool.worker.folder.empty() ? ".local/state/jobq" : pool.worker.folder);
}

std::string machine_name(const ProvisionerContext& context, MachineId machine) {
  return context.queue_id + "-" + std::to_string(machine);
}

std::string machine_folder(const ProvisionerContext& context, MachineId machine) {
  return jobq_folder(context.pool) + sh_word("/machines/" + machine_name(context, machine));
}

}  // namespace jobq::provisioners
