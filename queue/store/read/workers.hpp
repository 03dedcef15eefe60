#pragma once

#include <map>
#include <vector>

#include "queue/store/read/view_row.hpp"
#include "queue/store/records.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

/// The live and draining workers, without those whose process is known to be gone.
std::vector<WorkerRecord> running_workers(Store& store);

/// Those of them that take tasks, are not silent, and were started by no pool.
std::vector<WorkerRecord> independent_workers(Store& store);

/// Whether it has missed a whole lease of heartbeats.
bool is_silent(const WorkerRecord& worker, Instant now);

struct WorkerView {
  /// With `tasks`, the ids of what it runs. `state` is "dead" for a worker whose process is gone
  /// but that no other worker has cleaned up after yet.
  ViewRow row;
  /// The rest is set only for a worker that is running.
  bool silent = false;
  /// Each with words such as "held by ada", or just "unavailable".
  std::map<std::string, std::string> unavailable_gpus;
  /// What its tasks hold.
  std::int64_t busy_cpus = 0;
  double busy_gpu_millis = 0;
  std::int64_t busy_memory = 0;
  std::set<TaskId> tasks;
  std::map<std::string, std::set<TaskId>> tasks_by_gpu;

  /// Its state, or else "silent" or "paused". It takes tasks only if this is "live".
  [[nodiscard]] std::string condition() const;
  [[nodiscard]] std::vector<TaskId> tasks_on(const std::string& gpu) const;
};

/// In order of id. `with_past` adds the stopped and the lost.
std::vector<WorkerView> read_workers(Store& store, bool with_past);

}  // namespace jobq::store
