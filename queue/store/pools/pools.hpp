#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/pool.hpp"
#include "queue/store/writer.hpp"

// Each call that takes a Store is one transaction, and adds what it did to the `events` view.

namespace jobq::store {

enum class PoolState : std::uint8_t {
  active,
  paused,
  /// It has reached its budget.
  spent,
  removing
};

constexpr auto enumerator_names(PoolState) {
  return std::to_array<std::string_view>({"active", "paused", "spent", "removing"});
}

struct PoolRecord {
  PoolSpec spec;
  PoolWords words;
  PoolState state = PoolState::active;
  /// Why it is not active.
  std::string reason;
  /// The provider's error, until it answers again.
  std::string trouble;
  /// Machines up to this one were those of a removed pool of the same name.
  MachineId after_machine = 0;
};

std::vector<PoolRecord> read_pools(Database& db);
std::optional<PoolRecord> find_pool(Database& db, const std::string& name);
/// Throws UsageError, with the nearest name, if there is none.
PoolRecord require_pool(Database& db, const std::string& name);

/// Whether a task of that pool may run on a host that does not share its submitter's folders.
/// Workers may use any name for a pool, so without a row this goes by those that have come so far.
bool may_lack_submitters_folders(Database& db, const std::string& pool);

/// Adding the same pool again changes nothing, and returns false.
bool add_pool(Store& store, const PoolSpec& spec, const PoolWords& words);
/// `edit` gives the new options, checked, within the transaction. `summary` is for the event.
void change_pool(Store& store, const std::string& name, const std::string& summary,
                 const std::function<PoolWords(const PoolRecord&)>& edit);

/// Its machines finish their tasks and go; with `at_once` the tasks checkpoint.
void pause_pool(Store& store, const std::string& name, bool at_once);
void resume_pool(Store& store, const std::string& name);

/// Leaves the machines to the reconciler.
void set_pool_state(Writer& writer, const std::string& name, PoolState state,
                    const std::string& reason);
void set_pool_trouble(Store& store, const std::string& name, const std::string& trouble);

void start_removing_pool(Store& store, const std::string& name);
/// Any machine that is left is written off.
void delete_pool(Store& store, const std::string& name);

struct PoolEvent {
  std::string kind;
  std::string detail;
};

/// Follows what the `events` view says of pools and machines, from now on.
class PoolEvents {
 public:
  explicit PoolEvents(Database& db);
  std::vector<PoolEvent> take_new();

 private:
  Database& db_;
  std::int64_t last_;
};

}  // namespace jobq::store
