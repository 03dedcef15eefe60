#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/model/resources.hpp"

namespace jobq {

/// A task's place in line: higher priority first, then the older.
struct Place {
  int priority = 0;
  TaskId task = 0;

  [[nodiscard]] bool is_ahead_of(const Place& other) const {
    return priority != other.priority ? priority > other.priority : task < other.task;
  }
};

/// What one run holds on a worker.
struct Allotment {
  Place place;
  Needs needs;
  std::vector<std::string> gpus;
};

/// How many of a task's ranks a worker could hold at once, if it ran nothing else.
int ranks_that_fit(const Needs& needs, const Capacity& capacity,
                   const std::set<std::string>& unavailable_gpus = {});

/// How many of `ranks` each worker gets, given how many each has room for, so that as few as
/// possible take part, and the first is among them if it can be. Empty if there is too little room.
std::vector<int> spread_ranks(int ranks, const std::vector<int>& room);

/// Decides what starts on one worker. Offer it the ready tasks in their order.
///
/// The first task that could fit but does not yet gets a reservation: those behind it may together
/// hold only what it would leave over. So it starts at the latest when the tasks ahead of it have
/// ended, and nothing that it will not need stands idle meanwhile.
class Room {
 public:
  Room(Capacity capacity, std::vector<Allotment> running, std::set<std::string> unavailable_gpus);

  /// Only these of the unavailable GPUs are out of reach. The rest will come round, so a task that
  /// waits for them gets a reservation too.
  void expect_all_but(std::set<std::string> gpus) { out_of_reach_ = std::move(gpus); }

  /// Takes room for the task and returns its GPUs, or nullopt if it cannot start here now.
  /// `may_reserve` is false for a task that another worker keeps room for.
  std::optional<std::vector<std::string>> offer(Place place, const Needs& needs, bool may_reserve);

  /// Takes room for up to `most` ranks of a task, and returns the GPUs of each. Ranks that ask for
  /// a share of a GPU get different ones while there are any.
  std::vector<std::vector<std::string>> take_ranks(Place place, const Needs& needs, int most);

  /// Keeps room for as many of a task's ranks as could be here, unless it keeps some already.
  void reserve_ranks(Place place, const Needs& needs);

  /// Counts the allotment as running, whether or not there is room for it yet.
  void hold(Allotment allotment);

  /// As it will be once these tasks have left.
  [[nodiscard]] Room without(const std::set<TaskId>& tasks) const;

  [[nodiscard]] std::optional<TaskId> reserved_for() const;

  /// The reservation's needs, if it lacks nothing but GPUs that will come round.
  [[nodiscard]] std::optional<Needs> waiting_for_turn() const;

  /// Which of CPUs, memory and GPUs is too busy for `needs` now; nullopt if none is.
  [[nodiscard]] std::optional<Resource> lacks(const Needs& needs) const;

 private:
  struct Free;

  [[nodiscard]] bool would_delay_reservation(const Allotment& newcomer,
                                             const Allotment& reservation) const;

  Capacity capacity_;
  std::vector<Allotment> running_;
  std::set<std::string> unavailable_gpus_;
  std::set<std::string> out_of_reach_;
  std::optional<Allotment> reservation_;
};

}  // namespace jobq
