#include "provisioners/bootstrap/machine_folder.hpp"

namespace jobq::provisioners {

std::string machine_name(const ProvisionerContext& context, MachineId machine) {
  return protocol::machine_name(context.queue_id, machine);
}

std::string machine_folder(const ProvisionerContext& context, MachineId machine) {
  return protocol::machine_folder(context.pool, context.queue_id, machine);
}

}  // namespace jobq::provisioners
