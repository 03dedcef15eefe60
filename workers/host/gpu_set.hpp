#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "queue/protocol/messages.hpp"
#include "workers/host/gpu_health.hpp"
#include "workers/host/gpu_lock.hpp"
#include "workers/host/nvml.hpp"

namespace jobq::workers {

/// A worker's GPUs, and which of them it may hand out just now. For one thread.
///
/// Around each exchange the worker calls `hold_free`, then `keep_only`. So whatever the queue
/// allots is already locked, and between exchanges other workers on the host can have the idle
/// devices.
class GpuSet {
 public:
  /// `devices` is taken at its word. If it is unset, they are those that NVML lists, narrowed by
  /// CUDA_VISIBLE_DEVICES in `environment`; a host without NVML has none. Throws UsageError for a
  /// device that is listed twice.
  GpuSet(const std::optional<std::vector<std::string>>& devices, const Environment& environment,
         const Clock& clock);

  [[nodiscard]] const std::vector<Gpu>& gpus() const { return gpus_; }

  /// For each id, what to put in CUDA_VISIBLE_DEVICES. A discovered device goes by its UUID, since
  /// CUDA's numbers need not be NVML's.
  [[nodiscard]] const std::map<std::string, std::string>& cuda_names() const { return cuda_names_; }

  /// Locks every device that it can, and returns the others: held by another worker or by a dead
  /// worker's task, in use by someone else, or paused. Nothing signals that one has come free, so
  /// call again soon while any is returned.
  std::set<std::string> hold_free();

  /// Unlocks all but these.
  void keep_only(const std::set<std::string>& in_use);

  /// While any process holds a shared flock on this file, no worker can newly lock the device.
  /// The keeper and the task hold one, so that the device stays taken if the worker dies.
  /// Take it with a call that waits: workers hold it for an instant when they test it.
  [[nodiscard]] fs::path use_lock(const std::string& id) const;

  /// Asks the driver, which takes milliseconds. Unlike the rest, any thread may call it.
  [[nodiscard]] GpuLoad load_of(const std::string& id) const;

  /// Pauses a device on which tasks keep failing at once.
  void record_run(const std::vector<std::string>& ids, Outcome outcome, Millis duration);

  /// What has changed since the last call: devices paused, passed over or back in use.
  std::vector<protocol::Notice> take_notices();

 private:
  enum class Status : std::uint8_t { free, locked, busy, paused, broken };

  struct Verdict {
    Status status = Status::free;
    /// Follows the device's name in a notice.
    std::string reason = "is available again";
  };

  struct Device {
    /// Null if NVML does not list it.
    const NvmlDevice* known = nullptr;
    GpuLock lock;
    GpuUse sample;
    std::optional<Millis> sampled_at;
    Status status = Status::free;
    Millis status_since{0};
    Status announced = Status::free;
  };

  Verdict examine(const std::string& id, Device& device, Millis now);
  bool own(GpuLock& lock);
  Verdict ask_driver(Device& device, Millis now) const;
  void note(const std::string& id, Device& device, const Verdict& verdict, Millis now);

  const Clock& clock_;
  /// $JQ_GPU_BUSY_AT: the used memory that makes a device busy, in place of `looks_busy`.
  std::optional<std::int64_t> busy_at_;
  Nvml nvml_;
  std::vector<Gpu> gpus_;
  std::map<std::string, std::string> cuda_names_;
  std::map<std::string, Device> devices_;
  GpuHealth health_;
  std::vector<protocol::Notice> notices_;
  /// Keeps waiting for other workers to a tenth of the time.
  std::chrono::steady_clock::time_point next_wait_;
};

}  // namespace jobq::workers
