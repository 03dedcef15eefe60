#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "provisioners/machine_connection.hpp"
#include "provisioners/provisioner.hpp"
#include "queue/store/pools/demand.hpp"
#include "queue/store/pools/machines.hpp"
#include "queue/store/pools/pools.hpp"

// All that is known of one pool at one moment, as plain values.

namespace jobq::provisioners {

struct MachineFacts {
  store::MachineRecord record;

  /// The provider's last word, if it has had one since the reconciler started.
  std::optional<Machine::State> reported;
  std::string detail;
  /// The provider has confirmed that it does not exist.
  bool is_gone = false;

  /// Unset while there is no way to reach it.
  std::optional<MachineConnection::Status> link;
  /// Since when it has had no link, or one that fails.
  std::optional<Instant> cut_since;
  /// Since when every plan has counted on it to take a task.
  std::optional<Instant> wanted_since;
};

/// A worker of the pool that the pool did not start.
struct Guest {
  store::WorkerRecord worker;
  std::vector<Allotment> runs;
};

/// Stands for the pool's minimum, where a class is expected.
inline constexpr std::int64_t no_class = 0;

struct Situation {
  PoolSpec pool;
  store::PoolState state = store::PoolState::active;
  Instant now;
  /// No deadline counts time before this: the reconciler was not running, or its host slept.
  Instant watching_since;
  /// So far, in US dollars.
  double cost = 0;

  std::vector<MachineFacts> machines;
  /// Machines with the pool's label that the queue does not know.
  int strays = 0;
  std::vector<Guest> guests;
  /// Of a pool of hosts: one is neither in use nor has failed lately.
  bool has_spare_host = false;
  /// What each new machine has at least.
  int least_cpus = 1;

  store::Demand demand;
  /// Classes for which the last order failed. The first will be tried again soon, and the second
  /// only in case the user has acted.
  std::set<std::int64_t> resting;
  std::set<std::int64_t> refused;

  /// With `--until-idle`: no task is left, so no machine is to be kept.
  bool is_finishing = false;
  /// `jq pool run` has been asked to stop, so no machine is to be made.
  bool is_stopping = false;
};

/// Nothing would end its rental once `jq pool run` had left.
inline bool needs_watching(const PoolSpec& pool, const store::MachineRecord& machine) {
  return has_doubtful_keys(pool) && !machine.ends_itself.value_or(false);
}

/// Destroying it would lose files. It stays `retiring`, and its watchdog stops it and keeps its
/// disk.
inline bool is_spared(const Situation& situation, const store::MachineRecord& machine) {
  return situation.pool.is_rented && machine.keeps_files && !machine.holds_work() &&
         machine.state < store::MachineState::destroying &&
         situation.state != store::PoolState::removing && !needs_watching(situation.pool, machine);
}

}  // namespace jobq::provisioners
