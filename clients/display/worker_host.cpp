#include "clients/display/worker_host.hpp"

#include "base/processes.hpp"
#include "queue/protocol/pool_hosts.hpp"
#include "queue/store/pools/machines.hpp"
#include "queue/store/pools/pools.hpp"

namespace jobq::display {

bool is_on_this_host(const store::WorkerRecord& worker) {
  return worker.process.machine == own_identity().machine;
}

std::optional<protocol::SshTarget> pool_login(store::Store& store,
                                              const store::WorkerRecord& worker) {
  const std::optional<store::PoolRecord> pool =
      store::find_pool(store.database(), worker.capacity.pool);
  if (!pool || !has_standing_hosts(pool->spec)) {
    return std::nullopt;
  }
  for (const store::MachineRecord& machine :
       store::read_machines(store.database(), pool->spec.name)) {
    if (machine.id == worker.machine) {
      return protocol::pool_target(pool->spec.ssh, machine.particulars.host);
    }
  }
  return std::nullopt;
}

}  // namespace jobq::display
