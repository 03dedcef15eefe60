#include "queue/model/schedule.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace jobq {

/// What is left of a worker's capacity.
struct Room::Free {
  struct Device {
    const Gpu* gpu;
    int millis;
  };

  explicit Free(const Room& room) : cpus(room.capacity_.cpus), memory(room.capacity_.memory) {
    for (const Gpu& gpu : room.capacity_.gpus) {
      if (!room.unavailable_gpus_.contains(gpu.id)) {
        devices.push_back({.gpu = &gpu, .millis = whole_gpu});
      }
    }
  }

  static Free now(const Room& room) {
    Free free(room);
    for (const Allotment& allotment : room.running_) {
      free.take(allotment);
    }
    return free;
  }

  void take(const Allotment& allotment) {
    cpus -= allotment.needs.cpus;
    memory -= allotment.needs.memory;
    for (Device& device : devices) {
      if (std::ranges::count(allotment.gpus, device.gpu->id) > 0) {
        device.millis -= allotment.needs.millis_per_device();
      }
    }
  }

  /// The fullest devices first, so that shares leave whole ones free.
  [[nodiscard]] std::vector<std::string> devices_for(const Needs& needs) const {
    std::vector<Device> fitting = devices;
    std::erase_if(fitting, [&](const Device& device) {
      return device.millis < needs.millis_per_device() ||
             !gpu_type_matches(needs.gpu_type, device.gpu->model);
    });
    std::ranges::stable_sort(fitting, {}, &Device::millis);
    std::vector<std::string> ids;
    for (const Device& device : fitting) {
      if (std::ssize(ids) < needs.devices()) {
        ids.push_back(device.gpu->id);
      }
    }
    return ids;
  }

  [[nodiscard]] bool has_gpus(const Needs& needs) const {
    return std::ssize(devices_for(needs)) == needs.devices();
  }
  [[nodiscard]] bool has_cpus(const Needs& needs) const { return needs.cpus <= cpus; }
  [[nodiscard]] bool has_memory(const Needs& needs) const { return needs.memory <= memory; }

  [[nodiscard]] std::optional<Resource> lacks(const Needs& needs) const {
    if (!has_gpus(needs)) {
      return Resource::gpus;
    }
    if (!has_cpus(needs)) {
      return Resource::cpus;
    }
    return has_memory(needs) ? std::nullopt : std::optional(Resource::memory);
  }

  int cpus;
  std::int64_t memory;
  std::vector<Device> devices;
};

Room::Room(Capacity capacity, std::vector<Allotment> running,
           std::set<std::string> unavailable_gpus)
    : capacity_(std::move(capacity)),
      running_(std::move(running)),
      unavailable_gpus_(std::move(unavailable_gpus)) {}

std::optional<std::vector<std::string>> Room::offer(Place place, const Needs& needs,
                                                    bool may_reserve) {
  if (!could_ever_fit(needs, capacity_)) {
    return std::nullopt;
  }
  const Free free = Free::now(*this);
  if (free.lacks(needs)) {
    // Keeping room is of no use while the task waits for a device that is in other hands.
    if (may_reserve && !reservation_ && Free(*this).has_gpus(needs)) {
      reservation_ = {.place = place, .needs = needs};
    }
    return std::nullopt;
  }
  Allotment newcomer{.place = place, .needs = needs, .gpus = free.devices_for(needs)};
  if (reservation_ && would_delay_reservation(newcomer, *reservation_)) {
    return std::nullopt;
  }
  return running_.emplace_back(std::move(newcomer)).gpus;
}

bool Room::would_delay_reservation(const Allotment& newcomer, const Allotment& reservation) const {
  const Needs& reserved = reservation.needs;
  // While the reservation waits for GPUs, their holders must end first anyway, and free their CPUs.
  const bool ignore_gpu_holders = newcomer.gpus.empty() && !Free::now(*this).has_gpus(reserved);

  Free left(*this);
  for (const Allotment& allotment : running_) {
    if (reservation.place.is_ahead_of(allotment.place) &&
        (!ignore_gpu_holders || allotment.gpus.empty())) {
      left.take(allotment);
    }
  }
  left.take(newcomer);

  const bool takes_its_gpu =
      !left.has_gpus(reserved) && std::ranges::any_of(capacity_.gpus, [&](const Gpu& gpu) {
        return std::ranges::count(newcomer.gpus, gpu.id) > 0 &&
               gpu_type_matches(reserved.gpu_type, gpu.model);
      });
  return takes_its_gpu || !left.has_cpus(reserved) ||
         (newcomer.needs.memory > 0 && !left.has_memory(reserved));
}

std::optional<TaskId> Room::reserved_for() const {
  return reservation_ ? std::optional(reservation_->place.task) : std::nullopt;
}

std::optional<Resource> Room::lacks(const Needs& needs) const {
  return Free::now(*this).lacks(needs);
}

}  // namespace jobq
