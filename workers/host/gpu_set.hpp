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
#include "workers/host/standing_files.hpp"

namespace jobq::workers {

/// A worker's GPUs, and which of them it may hand out just now. For one thread.
///
/// Around each exchange the worker calls `hold_free`, then `keep_only`. So whatever the queue
/// allots is already locked, and between exchanges other workers on the host can have the idle
/// devices. A device on which it is another worker's turn is not handed out: see gpu_turns.hpp.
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

  /// Locks every device that it may, and returns the others: held by another worker or by a dead
  /// worker's task, kept for a task that waits, in use by someone else, or paused. Nothing signals
  /// that one has come free, so call again soon while any is returned.
  std::set<std::string> hold_free();

  /// For Request::gpu_holders, as `hold_free` last found them.
  [[nodiscard]] std::map<std::string, std::string> holders() const;

  /// The next task needs `count` of the `suitable` devices. The others learn of it at `keep_only`.
  /// With a count of 0 they are promised to an urgent task, and stay ours whoever's turn it is.
  void wait_for(int count, std::set<std::string> suitable);
  [[nodiscard]] bool is_waiting() const { return !suitable_.empty(); }

  /// Unlocks all but these. Call it a few times a second, or the worker loses its place in line.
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
    /// Set if the device is not to be had now, but will come round: "held by ada".
    std::string holder;
  };

  struct Device {
    /// Null if NVML does not list it.
    const NvmlDevice* known = nullptr;
    /// The same for all workers on the host.
    std::string name;
    GpuLock lock;
    /// See Verdict.
    std::string holder;
    GpuUse sample;
    std::optional<Millis> sampled_at;
    Status status = Status::free;
    Millis status_since{0};
    Status announced = Status::free;
  };

  /// What the other workers' standings say of each device that they hold, or that is kept for them.
  struct Others {
    std::map<std::string, Verdict> held;
    std::map<std::string, Verdict> kept;
  };

  static Verdict in_turn(const std::string& holder);
  Others look_at_others();
  const std::string& describe_user(uid_t user);
  Verdict examine(const std::string& id, Device& device, const Others& others, Millis now);
  Verdict try_to_lock(Device& device, const Others& others, Millis now);
  void leave_too_few(std::set<std::string>& unavailable);
  [[nodiscard]] bool is_set_aside(const std::string& id, const Device& device) const;
  bool own(GpuLock& lock);
  void refresh_sample(Device& device, Millis now) const;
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
  StandingFiles standings_;
  int wanted_ = 0;
  std::set<std::string> suitable_;
  /// Looking one up may ask a server.
  std::map<uid_t, std::string> user_names_;
  std::vector<protocol::Notice> notices_;
  /// Keeps waiting for other workers to a tenth of the time.
  std::chrono::steady_clock::time_point next_wait_;
};

}  // namespace jobq::workers
