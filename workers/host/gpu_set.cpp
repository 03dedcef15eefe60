#include "workers/host/gpu_set.hpp"

#include <array>
#include <format>
#include <system_error>
#include <thread>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "workers/host/gpu_discovery.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

/// Asking the driver takes milliseconds, and an exchange far less.
constexpr Millis sample_lifetime = 500ms;

/// Workers that share devices take turns all day, which is no news.
constexpr Millis quiet_while_locked = 30s;

std::optional<std::int64_t> busy_threshold(const Environment& environment) {
  const std::string text = value_of(environment, "JQ_GPU_BUSY_AT");
  try {
    return text.empty() ? std::nullopt : std::optional(parse_size(text));
  } catch (const UsageError& error) {
    throw UsageError(std::format("JQ_GPU_BUSY_AT: {}", error.what()));
  }
}

}  // namespace

GpuSet::GpuSet(const std::optional<std::vector<std::string>>& devices,
               const Environment& environment, const Clock& clock)
    : clock_(clock), busy_at_(busy_threshold(environment)) {
  for (const std::string& problem : nvml_.problems()) {
    notices_.push_back({"gpu-error", problem + "; see what nvidia-smi says"});
  }
  std::set<std::string> names;
  for (const std::string& id :
       devices ? *devices : visible_device_ids(nvml_.devices(), environment)) {
    const NvmlDevice* known = find_device(id, nvml_.devices());
    // By UUID, so that "0" here and "GPU-8f…" or another container's "1" are one device.
    const std::string name = known && !known->uuid.empty() ? known->uuid : id;
    if (!names.insert(name).second) {
      throw UsageError(std::format(
          "GPU {} is listed twice; list it once, and share it between tasks with --gpus 0.5", id));
    }
    gpus_.push_back({.id = id, .model = known ? known->model : ""});
    cuda_names_.emplace(id, devices ? id : name);
    devices_.emplace(id, Device{.known = known, .lock = {gpu_lock_folder(environment), name}});
  }
}

std::set<std::string> GpuSet::hold_free() {
  const Millis now = clock_.uptime();
  std::set<std::string> unavailable;
  for (auto& [id, device] : devices_) {
    const bool was_ours = device.lock.is_owned();
    const Verdict verdict = examine(id, device, now);
    note(id, device, verdict, now);
    if (verdict.status != Status::free) {
      unavailable.insert(id);
      if (!was_ours) {
        device.lock.release();
      }
    }
  }
  return unavailable;
}

GpuSet::Verdict GpuSet::examine(const std::string& id, Device& device, Millis now) {
  if (health_.is_paused(id, now)) {
    return {Status::paused,
            std::format("is paused for {}: {} tasks in a row failed on it within {}",
                        format_duration(GpuHealth::pause), GpuHealth::failures_to_pause,
                        format_duration(GpuHealth::quick_failure))};
  }
  try {
    const bool was_ours = device.lock.is_owned();
    if (!own(device.lock)) {
      return {Status::locked, "is held by another worker"};
    }
    if (!device.lock.is_in_use()) {
      return ask_driver(device, now);
    }
    // Process ids cannot be trusted in a container, so memory on a device that runs one of our
    // tasks is taken to be ours.
    return was_ours ? Verdict{}
                    : Verdict{Status::locked, "is held by a task that has outlived its worker"};
  } catch (const std::system_error& error) {
    return {Status::broken,
            std::format("cannot be locked: {}; mend that, or give all workers on this host another "
                        "folder in JQ_LOCK_DIR",
                        error.what())};
  }
}

bool GpuSet::own(GpuLock& lock) {
  if (lock.try_own()) {
    return true;
  }
  // A worker that only holds the device for its exchange is worth waiting for. Otherwise workers
  // that wake together would each get some devices, and a task that needs all would never start.
  const auto start = std::chrono::steady_clock::now();
  if (start < next_wait_ || lock.is_in_use()) {
    return false;
  }
  auto waited = std::chrono::steady_clock::duration::zero();
  while (waited < 25ms && !lock.try_own()) {
    std::this_thread::sleep_for(200us);
    waited = std::chrono::steady_clock::now() - start;
  }
  next_wait_ = start + 10 * waited;
  return lock.is_owned();
}

GpuSet::Verdict GpuSet::ask_driver(Device& device, Millis now) const {
  if (device.known == nullptr) {
    return {};
  }
  if (!device.sampled_at || now - *device.sampled_at >= sample_lifetime) {
    device.sample = nvml_.use_of(*device.known);
    device.sampled_at = now;
  }
  const GpuUse& use = device.sample;
  if (use.lost) {
    return {Status::broken, "has fallen off the bus; see what nvidia-smi says"};
  }
  if (busy_at_ ? use.used >= *busy_at_ : looks_busy(use)) {
    return {Status::busy, std::format("is passed over: another program holds {} of its memory",
                                      format_size(use.used))};
  }
  return {};
}

void GpuSet::note(const std::string& id, Device& device, const Verdict& verdict, Millis now) {
  if (verdict.status != device.status) {
    device.status = verdict.status;
    device.status_since = now;
  }
  if (device.status == device.announced ||
      (device.status == Status::locked && now - device.status_since < quiet_while_locked)) {
    return;
  }
  device.announced = device.status;
  constexpr std::array kinds{"gpu-free", "gpu-locked", "gpu-busy", "gpu-paused", "gpu-error"};
  notices_.push_back({kinds.at(static_cast<std::size_t>(device.status)),
                      std::format("GPU {} {}", id, verdict.reason)});
}

void GpuSet::keep_only(const std::set<std::string>& in_use) {
  for (auto& [id, device] : devices_) {
    if (!in_use.contains(id)) {
      device.lock.release();
    }
  }
}

fs::path GpuSet::use_lock(const std::string& id) const {
  return devices_.at(id).lock.use_path();
}

GpuLoad GpuSet::load_of(const std::string& id) const {
  const NvmlDevice* known = devices_.at(id).known;
  return known ? GpuLoad{.utilisation = nvml_.utilisation_of(*known), .use = nvml_.use_of(*known)}
               : GpuLoad{};
}

void GpuSet::record_run(const std::vector<std::string>& ids, Outcome outcome, Millis duration) {
  std::set<std::string> usable;
  for (const auto& [id, device] : devices_) {
    if (device.status == Status::free || device.status == Status::paused) {
      usable.insert(id);
    }
  }
  health_.record_run(ids, outcome, duration, usable, clock_.uptime());
}

std::vector<protocol::Notice> GpuSet::take_notices() {
  return std::exchange(notices_, {});
}

}  // namespace jobq::workers
