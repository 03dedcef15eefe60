#include <format>

#include "clients/cli/doctor/checks.hpp"
#include "queue/model/pool.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/pools/demand.hpp"
#include "queue/store/pools/machines.hpp"
#include "queue/store/pools/pools.hpp"
#include "queue/store/read/pools.hpp"

namespace jobq::cli {
namespace {

Finding check_pool_at_work(store::Store& store, const store::PoolRecord& pool) {
  const std::string& name = pool.spec.name;
  const std::string see = std::format("see 'jq pool list {}'", name);
  const std::vector<store::MachineRecord> machines = store::read_machines(store.database(), name);
  const std::string has =
      std::format("pool {} has {}", name, counted(std::ssize(machines), "machine"));
  if (!machines.empty() && !storage::is_reconciler_running(store.paths())) {
    const bool is_paid = pool.spec.is_rented;
    return {
        "pools", is_paid ? Severity::problem : Severity::warning,
        std::format("{}{}, and nothing is looking after it", has, is_paid ? " on the bill" : ""),
        "run 'jq pool run', or 'jq service install --pools' to keep it running"};
  }
  for (const store::ReadyClass& line : store::read_demand(store.database(), pool.spec).lines) {
    if (const auto reason = store::explain_task(store, line.place.task).obstacle()) {
      return {"pools", Severity::warning,
              std::format("task {} cannot start: {}", line.place.task, reason->detail), see};
    }
  }
  if (pool.state != store::PoolState::active || !pool.trouble.empty()) {
    return {"pools", Severity::warning,
            std::format("pool {}: {}", name, pool.trouble.empty() ? pool.reason : pool.trouble),
            see};
  }
  for (const store::MachineRecord& machine : machines) {
    if (!machine.trouble.empty() && machine.state != store::MachineState::queued) {
      return {"pools", Severity::warning,
              std::format("pool {}, {}: {}", name, store::describe(machine), machine.trouble), see};
    }
  }
  return {"pools", Severity::ok, has};
}

}  // namespace

void check_pools(store::Store& store, Findings& findings) {
  for (const store::PoolRecord& pool : store::read_pools(store.database())) {
    if (!is_dial_in(pool.spec)) {
      findings.push_back(check_pool_at_work(store, pool));
    }
  }
}

}  // namespace jobq::cli
