#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/process_identity.hpp"
#include "queue/model/schedule.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/store/database.hpp"

// Rows read back as the model's values.

namespace jobq::store {

struct WorkerRecord {
  WorkerId id = 0;
  std::string name;
  std::string host;
  std::string address;
  WorkerState state = WorkerState::live;
  std::int64_t sequence = 0;
  std::int64_t notices = 0;
  Instant started_at;
  Instant seen_at;
  Millis lease{0};
  ProcessIdentity process;
  /// If a pool started it.
  std::optional<MachineId> machine;
  /// See Hello.
  std::string home;
  Capacity capacity;
  /// Why it takes no task just now; empty if it does.
  std::string paused;
  std::set<std::string> unavailable_gpus;
  /// The blocked task that it keeps room for.
  std::optional<TaskId> reserved_for;
  Instant reserved_at;
  /// Of one that is lost.
  bool was_draining = false;
  /// See Request.
  std::map<std::string, std::string> gpu_holders;
};

std::optional<WorkerRecord> find_worker(Database& database, WorkerId id);

/// The live and the draining ones. Their processes may have died unnoticed.
std::vector<WorkerRecord> present_workers(Database& database);
std::vector<WorkerRecord> other_workers(Database& database, WorkerId except);
std::vector<WorkerRecord> workers_reserving(Database& database, TaskId task);

/// The present workers of the same home that follow `worker` by id, going round at the end.
std::vector<WorkerRecord> ring_neighbours(Database& database, const WorkerRecord& worker,
                                          int count);

/// The needs of jq_task.class.
Needs needs_of_class(Database& database, std::int64_t class_id);
/// For what goes through all classes, and must not stop at one.
std::optional<Needs> needs_unless_damaged(Database& database, std::int64_t class_id);

/// What the open runs on `worker` hold.
std::vector<Allotment> allotments_of(Database& database, WorkerId worker);

/// From a row with the columns task, attempt and rank.
RunId run_id_of(const Rows& row);

/// From a row with the columns of jq_task.
Program program_of(const Rows& task);
RunPolicy policy_of(const Rows& task);
Retention retention_of(const Rows& task);

}  // namespace jobq::store
