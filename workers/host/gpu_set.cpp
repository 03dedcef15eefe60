#include "workers/host/gpu_set.hpp"

#include <pwd.h>

#include <algorithm>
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

std::string name_of_user(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  ::getpwuid_r(user, &entry, text.data(), text.size(), &found);
  return found ? found->pw_name : std::format("user {}", user);
}

}  // namespace

GpuSet::GpuSet(const std::optional<std::vector<std::string>>& devices,
               const Environment& environment, const Clock& clock)
    : clock_(clock),
      busy_at_(busy_threshold(environment)),
      standings_(gpu_lock_folder(environment), clock) {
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
    devices_.emplace(
        id, Device{.known = known, .name = name, .lock = {gpu_lock_folder(environment), name}});
  }
}

std::set<std::string> GpuSet::hold_free() {
  if (devices_.empty()) {
    return {};
  }
  const Millis now = clock_.uptime();
  // The slow steps come before any lock, which a worker that is frozen meanwhile would keep.
  const Others others = look_at_others();
  for (auto& [id, device] : devices_) {
    if (device.status != Status::locked && !device.lock.is_owned()) {
      refresh_sample(device, now);
    }
  }
  std::set<std::string> unavailable;
  for (auto& [id, device] : devices_) {
    const bool was_ours = device.lock.is_owned();
    const Verdict verdict = examine(id, device, others, now);
    note(id, device, verdict, now);
    device.holder = verdict.holder;
    if (verdict.status != Status::free) {
      unavailable.insert(id);
      if (!was_ours) {
        device.lock.release();
      }
    }
  }
  leave_too_few(unavailable);
  return unavailable;
}

GpuSet::Verdict GpuSet::in_turn(const std::string& holder) {
  return {Status::locked, "is " + holder, holder};
}

GpuSet::Others GpuSet::look_at_others() {
  const Instant now = clock_.now();
  std::vector<Standing> standings = standings_.others();
  Others others;
  for (const Standing& other : standings) {
    if (!other.is_alive || other.held.empty()) {
      continue;
    }
    const std::string holder = "held by " + describe_user(other.user);
    // A frozen worker does not let go when its task ends, so nothing is kept idle to wait for it.
    const Verdict verdict =
        other.is_current(now)
            ? in_turn(holder)
            : Verdict{Status::locked, "is " + holder + ", but that worker is not responding"};
    for (const std::string& name : other.held) {
      others.held.emplace(name, verdict);
    }
  }
  for (const auto& [name, user] : kept_for_others(standings_.own(), std::move(standings), now)) {
    others.kept.emplace(name, in_turn("kept for " + describe_user(user)));
  }
  return others;
}

const std::string& GpuSet::describe_user(uid_t user) {
  std::string& name = user_names_[user];
  if (name.empty()) {
    name = user == standings_.own().user ? "another of your workers" : name_of_user(user);
  }
  return name;
}

GpuSet::Verdict GpuSet::examine(const std::string& id, Device& device, const Others& others,
                                Millis now) {
  if (health_.is_paused(id, now)) {
    return {Status::paused,
            std::format("is paused for {}: {} tasks in a row failed on it within {}",
                        format_duration(GpuHealth::pause), GpuHealth::failures_to_pause,
                        format_duration(GpuHealth::quick_failure))};
  }
  const auto held = others.held.find(device.name);
  // It is unlocked while it passes from a victim to an urgent task.
  if (held != others.held.end() && !held->second.holder.empty()) {
    return held->second;
  }
  // Also one of our own, or shares that overlap would hold it for ever.
  if (const auto kept = others.kept.find(device.name);
      kept != others.kept.end() && !is_set_aside(id, device)) {
    return held != others.held.end() ? held->second : kept->second;
  }
  try {
    return try_to_lock(device, others, now);
  } catch (const std::system_error& error) {
    return {Status::broken,
            std::format("cannot be locked: {}; mend that, or give all workers on this host another "
                        "folder in JQ_LOCK_DIR",
                        error.what())};
  }
}

GpuSet::Verdict GpuSet::try_to_lock(Device& device, const Others& others, Millis now) {
  const bool was_ours = device.lock.is_owned();
  if (!own(device.lock)) {
    const auto held = others.held.find(device.name);
    return held != others.held.end() ? held->second : in_turn("held by another worker");
  }
  if (!device.lock.is_in_use()) {
    return ask_driver(device, now);
  }
  // Process ids cannot be trusted in a container, so memory on a device that runs one of our
  // tasks is taken to be ours.
  return was_ours ? Verdict{}
                  : Verdict{Status::locked, "is held by a task that has outlived its worker"};
}

/// While the next task cannot start, what has come free for it stays unlocked. Otherwise a worker
/// that was frozen in an exchange would keep it from everyone.
void GpuSet::leave_too_few(std::set<std::string>& unavailable) {
  const auto is_at_hand = [&](const std::string& id) { return !unavailable.contains(id); };
  if (std::ranges::count_if(suitable_, is_at_hand) >= wanted_) {
    return;
  }
  for (auto& [id, device] : devices_) {
    if (suitable_.contains(id) && !standings_.own().held.contains(device.name) &&
        unavailable.insert(id).second) {
      device.lock.release();
      device.holder = "kept for your next task";
    }
  }
}

std::map<std::string, std::string> GpuSet::holders() const {
  std::map<std::string, std::string> holders;
  for (const auto& [id, device] : devices_) {
    if (!device.holder.empty()) {
      holders.emplace(id, device.holder);
    }
  }
  return holders;
}

void GpuSet::wait_for(int count, std::set<std::string> suitable) {
  wanted_ = count;
  suitable_ = std::move(suitable);
}

/// For an urgent task. A device that another worker has taken meanwhile is not.
bool GpuSet::is_set_aside(const std::string& id, const Device& device) const {
  return wanted_ == 0 && suitable_.contains(id) &&
         (device.lock.is_owned() || standings_.own().held.contains(device.name));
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

void GpuSet::refresh_sample(Device& device, Millis now) const {
  if (device.known != nullptr &&
      (!device.sampled_at || now - *device.sampled_at >= sample_lifetime)) {
    device.sample = nvml_.use_of(*device.known);
    device.sampled_at = now;
  }
}

GpuSet::Verdict GpuSet::ask_driver(Device& device, Millis now) const {
  if (device.known == nullptr) {
    return {};
  }
  refresh_sample(device, now);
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
  std::set<std::string> held;
  std::set<std::string> wanted;
  for (const auto& [id, device] : devices_) {
    if (in_use.contains(id) || is_set_aside(id, device)) {
      held.insert(device.name);
    }
    if (wanted_ > 0 && suitable_.contains(id)) {
      wanted.insert(device.name);
    }
  }
  // First, so that nobody finds a device free before it is known to be wanted.
  standings_.publish(std::move(held), std::move(wanted));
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
  return known ? nvml_.load_of(*known) : GpuLoad{};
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
