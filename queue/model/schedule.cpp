#include "queue/model/schedule.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

namespace jobq {
namespace {

/// The needs of several ranks on one worker, as if they were one.
Needs together(Needs needs, int ranks) {
  needs.cpus *= ranks;
  needs.memory *= ranks;
  const int per_device = needs.devices() == 1 ? whole_gpu / needs.gpu_millis : 1;
  needs.gpu_millis = per_device == 1 || ranks > per_device
                         ? (ranks + per_device - 1) / per_device * needs.devices() * whole_gpu
                         : ranks * needs.gpu_millis;
  return needs;
}

}  // namespace

int ranks_that_fit(const Needs& needs, const Capacity& capacity,
                   const std::set<std::string>& unavailable_gpus) {
  if (!could_ever_fit(needs, capacity)) {
    return 0;
  }
  std::int64_t ranks = std::min(needs.processes(), capacity.cpus / std::max(needs.cpus, 1));
  if (needs.memory > 0) {
    ranks = std::min(ranks, capacity.memory / needs.memory);
  }
  if (needs.gpu_millis > 0) {
    const std::int64_t devices = std::ranges::count_if(capacity.gpus, [&](const Gpu& gpu) {
      return !unavailable_gpus.contains(gpu.id) && suits(gpu, needs);
    });
    ranks = std::min(ranks, devices / needs.devices() * (whole_gpu / needs.millis_per_device()));
  }
  return static_cast<int>(ranks);
}

std::vector<int> spread_ranks(int ranks, const std::vector<int>& room) {
  std::vector<std::size_t> roomiest(room.size());
  std::iota(roomiest.begin(), roomiest.end(), 0);
  std::ranges::stable_sort(roomiest, std::greater(),
                           [&](std::size_t index) { return room[index]; });
  std::vector<int> shares(room.size());
  for (const std::size_t index : roomiest) {
    const std::size_t taker = shares[0] == 0 && room[0] >= ranks ? 0 : index;
    shares[taker] = std::min(ranks, room[taker]);
    ranks -= shares[taker];
    if (ranks == 0) {
      return shares;
    }
  }
  return {};
}

/// What is left of a worker's capacity.
struct Room::Free {
  struct Device {
    const Gpu* gpu;
    int millis;
  };

  explicit Free(const Room& room) : Free(room, room.unavailable_gpus_) {}

  Free(const Room& room, const std::set<std::string>& without_gpus)
      : cpus(room.capacity_.cpus), memory(room.capacity_.memory) {
    for (const Gpu& gpu : room.capacity_.gpus) {
      if (!without_gpus.contains(gpu.id)) {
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

  /// The fullest devices first, so that shares leave whole ones free; but before that, those that
  /// have the fewest of the task's other ranks.
  [[nodiscard]] std::vector<std::string> devices_for(const Needs& needs,
                                                     std::map<std::string, int> ranks = {}) const {
    std::vector<Device> fitting = devices;
    std::erase_if(fitting, [&](const Device& device) {
      return device.millis < needs.millis_per_device() || !suits(*device.gpu, needs);
    });
    std::ranges::stable_sort(fitting, {}, [&](const Device& device) {
      return std::pair(ranks.empty() ? 0 : ranks[device.gpu->id], device.millis);
    });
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
      unavailable_gpus_(std::move(unavailable_gpus)),
      out_of_reach_(unavailable_gpus_) {}

std::optional<std::vector<std::string>> Room::offer(Place place, const Needs& needs,
                                                    bool may_reserve) {
  if (!could_ever_fit(needs, capacity_)) {
    return std::nullopt;
  }
  if (needs.is_light()) {
    return std::vector<std::string>();
  }
  const Free free = Free::now(*this);
  if (free.lacks(needs)) {
    // Keeping room is of no use while the task waits for a device that may never come.
    if (may_reserve && !reservation_ && Free(*this, out_of_reach_).has_gpus(needs)) {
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

std::vector<std::vector<std::string>> Room::take_ranks(Place place, const Needs& needs, int most) {
  most = std::min(most, ranks_that_fit(needs, capacity_));
  std::vector<std::vector<std::string>> taken;
  std::map<std::string, int> ranks_on;
  Free free = Free::now(*this);
  while (std::ssize(taken) < most && !free.lacks(needs)) {
    Allotment rank{.place = place, .needs = needs, .gpus = free.devices_for(needs, ranks_on)};
    if (reservation_ && would_delay_reservation(rank, *reservation_)) {
      break;
    }
    for (const std::string& gpu : rank.gpus) {
      ++ranks_on[gpu];
    }
    free.take(rank);
    taken.push_back(running_.emplace_back(std::move(rank)).gpus);
  }
  return taken;
}

void Room::reserve_ranks(Place place, const Needs& needs) {
  const int ranks = ranks_that_fit(needs, capacity_, out_of_reach_);
  if (!reservation_ && ranks > 0) {
    reservation_ = {.place = place, .needs = together(needs, ranks)};
  }
}

void Room::hold(Allotment allotment) {
  running_.push_back(std::move(allotment));
}

Room Room::without(const std::set<TaskId>& tasks) const {
  Room room = *this;
  std::erase_if(room.running_,
                [&](const Allotment& run) { return tasks.contains(run.place.task); });
  return room;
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
        return std::ranges::count(newcomer.gpus, gpu.id) > 0 && suits(gpu, reserved);
      });
  return takes_its_gpu || !left.has_cpus(reserved) ||
         (newcomer.needs.memory > 0 && !left.has_memory(reserved));
}

std::optional<TaskId> Room::reserved_for() const {
  return reservation_ ? std::optional(reservation_->place.task) : std::nullopt;
}

std::optional<Needs> Room::waiting_for_turn() const {
  if (!reservation_ || !lacks(reservation_->needs)) {
    return std::nullopt;
  }
  const Room in_turn(capacity_, running_, out_of_reach_);
  return in_turn.lacks(reservation_->needs) ? std::nullopt : std::optional(reservation_->needs);
}

std::optional<Resource> Room::lacks(const Needs& needs) const {
  return Free::now(*this).lacks(needs);
}

}  // namespace jobq
