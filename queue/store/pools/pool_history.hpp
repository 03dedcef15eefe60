#pragma once

#include <optional>
#include <string>
#include <vector>

#include "queue/store/pools/machines.hpp"
#include "queue/store/pools/pools.hpp"

// What a pool has learnt from the machines that it has had.

namespace jobq::store {

/// In US dollars, up to `now`.
double cost_of_pool(Database& db, const PoolRecord& pool, Instant now);

/// From now on the pool's volume costs that much, whether or not it has machines.
void record_volume_price(Store& store, const std::string& pool, double price_per_hour);

bool has_had_machines(Database& db, const PoolRecord& pool);

/// Pauses the pool at the third in a row.
void count_failed_boot(Writer& writer, const MachineRecord& machine, const std::string& why);
void count_good_boot(Writer& writer, const MachineRecord& machine);

/// It could not run what it was made for. At the `most`th, the pool gives up that class.
void count_misfit(Writer& writer, const MachineRecord& machine, const std::string& why, int most);
/// It has run tasks, and is gone. The pool tries again for every class that it could have held.
void count_good_fit(Writer& writer, const PoolSpec& pool, const MachineRecord& machine);

void blame_host(Writer& writer, MachineId machine, Fault fault);

/// The latest hosts that were too small for the class, or have failed to boot since `since`.
std::vector<std::string> hosts_to_avoid(Database& db, const std::string& pool,
                                        std::optional<std::int64_t> class_id, Instant since);

/// What the latest machine that was made for the class turned out to have.
std::optional<Capacity> usual_capacity(Database& db, std::int64_t class_id);

struct ProviderRefusal {
  std::string detail;
  /// Until the pool is changed or resumed.
  bool lasting = false;

  bool operator==(const ProviderRefusal&) const = default;
};

/// Why the pool has no machine for the class.
std::optional<ProviderRefusal> find_refusal(Database& db, std::int64_t class_id);
std::optional<ProviderRefusal> find_refusal(Database& db, const Needs& needs);
void set_refusal(Writer& writer, const std::string& pool, std::int64_t class_id,
                 const std::optional<ProviderRefusal>& refusal);

/// As far as is known, and provided that `jq pool run` is running.
bool would_make_a_machine(Database& db, const PoolRecord& pool, const Needs& needs);

}  // namespace jobq::store
