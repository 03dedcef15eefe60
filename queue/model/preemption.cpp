#include "queue/model/preemption.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>

namespace jobq {
namespace {

/// The lowest priority goes first, then the least room, then the least unsaved work.
using Harm = std::tuple<int, std::int64_t, std::int64_t, Millis>;

Harm harm_of_stopping(std::span<const Occupant* const> victims) {
  Harm harm{std::numeric_limits<int>::min(), 0, 0, Millis(0)};
  auto& [priority, gpu_millis, cpus, unsaved] = harm;
  for (const Occupant* victim : victims) {
    priority = std::max(priority, victim->place.priority);
    gpu_millis += victim->gpu_millis;
    cpus += victim->cpus;
    unsaved += victim->unsaved;
  }
  return harm;
}

std::set<TaskId> tasks_of(std::span<const Occupant* const> occupants) {
  std::set<TaskId> tasks;
  for (const Occupant* occupant : occupants) {
    tasks.insert(occupant->place.task);
  }
  return tasks;
}

bool overlaps(const Site& site, const std::set<WorkerId>& workers) {
  return std::ranges::any_of(site, [&](WorkerId worker) { return workers.contains(worker); });
}

bool could_use_any(const Contender& task, const std::set<WorkerId>& workers) {
  return std::ranges::any_of(task.sites, [&](const Site& site) { return overlaps(site, workers); });
}

}  // namespace

Forecast::Forecast(std::map<WorkerId, Room> rooms, std::vector<Occupant> occupants)
    : rooms_(std::move(rooms)), occupants_(std::move(occupants)) {
  std::ranges::sort(occupants_, {}, [](const Occupant& occupant) {
    const Occupant* const alone = &occupant;
    return std::pair(harm_of_stopping({&alone, 1}), -occupant.place.task);
  });
  Victims leavers;
  for (const Occupant& occupant : occupants_) {
    if (occupant.is_leaving) {
      leavers.push_back(&occupant);
      emptying_for_[occupant.gives_way_to].insert(occupant.workers.begin(), occupant.workers.end());
    }
  }
  remove(leavers);
  // A light task holds no room, and one on a worker that does not answer would not stop.
  std::erase_if(occupants_, [&](const Occupant& occupant) {
    return occupant.would_lose_progress() || occupant.cpus == 0 ||
           !std::ranges::all_of(occupant.workers, [&](WorkerId id) { return rooms_.contains(id); });
  });
}

std::optional<Placement> Forecast::offer(const Contender& task) {
  std::optional<Placement> placement = place_in_free_room(task);
  if (!placement && task.is_urgent && !could_use_any(task, uncertain_)) {
    placement = place_by_force(task);
  }
  if (!placement) {
    for (const WorkerId worker : task.reservers) {
      rooms_.at(worker).reserve_ranks(task.place, task.needs);
    }
    blocked_.push_back(task);
    return std::nullopt;
  }
  for (const auto& [worker, allotments] : placement->seating) {
    for (const Allotment& allotment : allotments) {
      rooms_.at(worker).hold(allotment);
    }
    if (!emptying_.contains(worker) && task.sites.size() > 1) {
      uncertain_.insert(worker);
    }
  }
  --freed_slots_[task.gate];
  return placement;
}

std::optional<Placement> Forecast::place_in_free_room(const Contender& task) {
  std::vector<Site> sites = task.sites;
  // Room that is free now will be taken before room that is still being made.
  std::ranges::stable_partition(sites,
                                [&](const Site& site) { return !overlaps(site, emptying_); });
  // But it keeps to the room that is made for it, as other room may be made for another.
  std::ranges::stable_partition(
      sites, [&](const Site& site) { return overlaps(site, emptying_for_[task.place.task]); });
  for (const Site& site : sites) {
    if (Seating seating = seat(task, site, {}); !seating.empty()) {
      return Placement{.seating = std::move(seating)};
    }
  }
  return std::nullopt;
}

std::optional<Placement> Forecast::place_by_force(const Contender& task) {
  Victims best;
  Placement placement;
  for (const Site& site : task.sites) {
    Victims victims = choose_victims(task, site);
    if (victims.empty() || (!best.empty() && harm_of_stopping(best) <= harm_of_stopping(victims))) {
      continue;
    }
    Seating seating = seat(task, site, victims);
    if (std::ranges::none_of(blocked_, [&](const Contender& ahead) {
          return would_go_to(ahead, task, seating, victims);
        })) {
      placement = {.seating = std::move(seating), .victims = tasks_of(victims)};
      best = std::move(victims);
    }
  }
  if (best.empty()) {
    return std::nullopt;
  }
  remove(best);
  return placement;
}

/// Empty if even all of them would not do. None of those chosen could be spared.
Forecast::Victims Forecast::choose_victims(const Contender& task, const Site& site) const {
  Victims candidates;
  for (const Occupant& occupant : occupants_) {
    if (occupant.place.priority < task.place.priority &&
        (overlaps(site, occupant.workers) || (task.slots && occupant.gate == task.gate))) {
      candidates.push_back(&occupant);
    }
  }
  const auto suffices = [&](const Victims& victims) { return !seat(task, site, victims).empty(); };
  if (candidates.empty() || !suffices(candidates)) {
    return {};
  }
  Victims victims;
  while (!suffices(victims)) {
    victims.push_back(candidates[victims.size()]);
  }
  const Victims needed_at_most = victims;
  for (const Occupant* spared : needed_at_most | std::views::reverse) {
    Victims fewer = victims;
    std::erase(fewer, spared);
    if (suffices(fewer)) {
      victims = std::move(fewer);
    }
  }
  return victims;
}

/// Whether a task that is ahead in line would take what the victims free, or have it kept.
bool Forecast::would_go_to(const Contender& ahead, const Contender& task, const Seating& seating,
                           const Victims& victims) const {
  if (ahead.sites.empty() || !has_slot(ahead, victims)) {
    return false;
  }
  if (ahead.gate == task.gate && !has_slot(task, {})) {
    return true;
  }
  return std::ranges::any_of(seating, [&](const Seating::value_type& seats) {
    const auto& [worker, ranks] = seats;
    if (!could_use_any(ahead, {worker})) {
      return false;
    }
    Room room = rooms_.at(worker).without(tasks_of(victims));
    if (!room.take_ranks(ahead.place, ahead.needs, 1).empty()) {
      return true;
    }
    // Even a worker that keeps no room for it yet may begin to, once the victims have left.
    room.reserve_ranks(ahead.place, ahead.needs);
    return room.take_ranks(task.place, task.needs, task.needs.processes()).size() < ranks.size();
  });
}

bool Forecast::has_slot(const Contender& task, const Victims& victims) const {
  const auto freed = freed_slots_.find(task.gate);
  return !task.slots || *task.slots + (freed == freed_slots_.end() ? 0 : freed->second) +
                                std::ranges::count(victims, task.gate, &Occupant::gate) >
                            0;
}

Seating Forecast::seat(const Contender& task, const Site& site, const Victims& victims) const {
  if (!has_slot(task, victims)) {
    return {};
  }
  const std::set<TaskId> gone = tasks_of(victims);
  const int ranks = task.needs.processes();
  std::vector<std::vector<std::vector<std::string>>> offers;
  std::vector<int> free;
  for (const WorkerId worker : site) {
    offers.push_back(rooms_.at(worker).without(gone).take_ranks(task.place, task.needs, ranks));
    free.push_back(static_cast<int>(offers.back().size()));
  }
  Seating seating;
  for (std::size_t index = 0; const int share : spread_ranks(ranks, free)) {
    for (std::vector<std::string>& gpus : offers[index] | std::views::take(share)) {
      seating[site[index]].push_back(
          {.place = task.place, .needs = task.needs, .gpus = std::move(gpus)});
    }
    ++index;
  }
  return seating;
}

/// Leaves the pointers dangling.
void Forecast::remove(const Victims& leavers) {
  const std::set<TaskId> gone = tasks_of(leavers);
  for (const Occupant* leaver : leavers) {
    ++freed_slots_[leaver->gate];
    emptying_.insert(leaver->workers.begin(), leaver->workers.end());
  }
  for (auto& [worker, room] : rooms_) {
    if (emptying_.contains(worker)) {
      room = room.without(gone);
    }
  }
  std::erase_if(occupants_,
                [&](const Occupant& occupant) { return gone.contains(occupant.place.task); });
}

}  // namespace jobq
