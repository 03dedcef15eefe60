#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "queue/model/pool.hpp"
#include "queue/store/records.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// docs/reference/pools.md has the diagram.
enum class MachineState : std::uint8_t {
  /// The intent is recorded. The provider may or may not have made it.
  requested,
  queued,
  starting,
  /// It had stopped, and is being started again for the results that it may hold.
  resuming,
  running,
  /// Its worker finishes its tasks, and takes no more.
  draining,
  /// Its worker has its tasks checkpoint, and delivers what they leave.
  retiring,
  /// Until the provider confirms it.
  destroying,
  destroyed
};

constexpr auto enumerator_names(MachineState) {
  return std::to_array<std::string_view>({"requested", "queued", "starting", "resuming", "running",
                                          "draining", "retiring", "destroying", "destroyed"});
}

enum class Fault : std::uint8_t { boot, misfit };

constexpr auto enumerator_names(Fault) {
  return std::to_array<std::string_view>({"boot", "misfit"});
}

/// What a machine is made for.
struct MachinePurpose {
  /// Unset for the pool's minimum.
  std::optional<std::int64_t> class_id;
  /// Of that class.
  Needs needs;
  /// How many of its processes the machine must hold.
  int ranks = 1;
  /// If the machine is dedicated to it.
  std::optional<TaskId> task;
};

/// As the provider describes it.
struct Particulars {
  std::string instance;
  std::string host;
  std::string description;
  double price_per_hour = 0;
  double traffic_cost = 0;
  bool was_listed = false;

  bool operator==(const Particulars&) const = default;
};

struct MachineRecord {
  MachineId id = 0;
  std::string pool;
  MachineState state = MachineState::requested;
  Instant state_since;
  std::string reason;
  std::string trouble;
  MachinePurpose purpose;
  bool outdated = false;
  Particulars particulars;
  /// Whether its own key can end its rental; unset unless that has been tried.
  std::optional<bool> ends_itself;
  /// It has the only copy of files that the queue refused.
  bool keeps_files = false;

  /// The latest that has joined from it.
  std::optional<WorkerRecord> worker;
  std::vector<Allotment> runs;
  /// It was given up, but would get tasks back if it returned.
  bool has_reclaimable_runs = false;
  /// When its last run ended.
  std::optional<Instant> worked_at;
  /// The longest of its running tasks.
  Millis grace{0};
  /// The task that it is dedicated to is running here, or is about to be ready.
  bool is_awaited = false;

  [[nodiscard]] bool is_booting() const { return state < MachineState::running; }
  [[nodiscard]] bool is_working() const {
    return state >= MachineState::resuming && state < MachineState::retiring;
  }
  [[nodiscard]] bool is_leaving() const { return state >= MachineState::retiring; }
  [[nodiscard]] bool holds_work() const { return !runs.empty() || has_reclaimable_runs; }
};

/// Those that are not destroyed, oldest first. A dedicated machine waits for a delayed task that is
/// due by `awaits_until`.
std::vector<MachineRecord> read_machines(Database& db, const std::string& pool,
                                         Instant awaits_until = {});

/// Records the intent, before the provider is asked.
MachineId request_machine(Store& store, const PoolSpec& pool, const MachinePurpose& purpose,
                          double price);
/// The provider never made it. Its id stays used.
void withdraw_request(Writer& writer, MachineId machine);
/// One that carries the pool's label, but is none of the queue's.
void note_stray(Store& store, const std::string& pool, const std::string& instance);

/// Moves a requested machine on to `queued` or `starting`, and a queued one to `starting`.
void record_particulars(Store& store, const MachineRecord& machine, const Particulars& particulars,
                        bool is_queued);
void record_own_key(Store& store, const MachineRecord& machine, bool ends_itself);
void set_machine_trouble(Store& store, const MachineRecord& machine, const std::string& trouble);

/// False if it has left the state in which it was read. From `draining` on its workers claim
/// nothing, and from `destroying` on their tasks are requeued, with no retry used.
bool set_machine_state(Writer& writer, const MachineRecord& machine, MachineState state,
                       const std::string& reason);

/// Whether no run is open on it, and none has ended since it was read.
bool is_still_idle(Database& db, const MachineRecord& machine);

/// The only task that a worker may take, if its machine is dedicated to one.
std::optional<TaskId> dedicated_task(Database& db, const WorkerRecord& worker);

/// Those of `others` that may hold ranks of `task` beside `worker`. A rented machine can reach no
/// other, and a dedicated one takes only its own task.
std::vector<WorkerRecord> fellows_of(Database& db, const WorkerRecord& worker, TaskId task,
                                     std::span<const WorkerRecord> others);

/// "machine 3 (gpu1)".
std::string describe(const MachineRecord& machine);

}  // namespace jobq::store
