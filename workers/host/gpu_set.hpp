#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "queue/files/file.hpp"
#include "queue/wire/messages.hpp"

namespace jobq {

/// A worker's GPUs, and which of them it may hand out just now. For one thread.
///
/// Around each exchange the worker calls `hold_free`, then `keep_only`. So whatever the queue
/// allots is already locked, and between exchanges other workers on the host can have the idle
/// devices.
class GpuSet {
 public:
  /// `devices` is taken at its word. If it is unset, they are those that NVML lists, narrowed by
  /// CUDA_VISIBLE_DEVICES in `environment`; a host without NVML has none.
  GpuSet(const std::optional<std::vector<std::string>>& devices, const Environment& environment,
         const Clock& clock);
  GpuSet(const GpuSet&) = delete;
  GpuSet& operator=(const GpuSet&) = delete;
  ~GpuSet();

  [[nodiscard]] const std::vector<Gpu>& gpus() const;

  /// Locks every device that it can, and returns the others: held by another worker or by a dead
  /// worker's task, in use by someone else, or paused.
  std::set<std::string> hold_free();

  /// Unlocks all but these.
  void keep_only(const std::set<std::string>& in_use);

  /// While any process holds a shared flock on this file, no worker can newly lock the device.
  /// The keeper and the task hold one, so that the device stays taken if the worker dies.
  [[nodiscard]] fs::path use_lock(const std::string& id) const;

  /// Pauses a device on which tasks keep failing at once.
  void record_run(const std::vector<std::string>& ids, Outcome outcome, Millis duration);

  /// What has changed since the last call: devices paused, passed over or back in use.
  std::vector<Notice> take_notices();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace jobq
