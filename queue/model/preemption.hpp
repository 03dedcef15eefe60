#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/clock.hpp"
#include "queue/model/schedule.hpp"

// Which running tasks give way to an urgent one, which is a task with `--preempt`.

namespace jobq {

/// Nothing tells whether a program saves on SIGTERM, so this much is all that may be put at risk.
inline constexpr Millis most_unsaved_work = std::chrono::minutes(15);

/// A running task.
struct Occupant {
  Place place;
  std::int64_t gate = 0;
  std::set<WorkerId> workers;
  /// Of all its open runs together.
  std::int64_t cpus = 0;
  std::int64_t gpu_millis = 0;
  /// It is being stopped already.
  bool is_leaving = false;
  /// The urgent task for which it is, or zero.
  TaskId gives_way_to = 0;
  bool is_preemptible = false;
  /// A `jq shell`. It cannot resume, whatever the programs in it have saved.
  bool is_interactive = false;
  /// Of its own. One that it has inherited does not show that it ever saves.
  bool has_checkpoint = false;
  /// Since its last checkpoint or the start of its attempt, whichever is later.
  Millis unsaved{0};

  [[nodiscard]] bool would_lose_progress() const {
    return is_interactive || (!is_preemptible && (!has_checkpoint || unsaved > most_unsaved_work));
  }
};

/// Workers that could run a task between them.
using Site = std::vector<WorkerId>;

/// A ready task.
struct Contender {
  Place place;
  Needs needs;
  bool is_urgent = false;
  std::int64_t gate = 0;
  /// How many more of its group may start now; nullopt without a limit.
  std::optional<std::int64_t> slots;
  std::vector<Site> sites;
  /// The workers that keep room for it.
  std::set<WorkerId> reservers;
};

/// What each worker will hold of a task.
using Seating = std::map<WorkerId, std::vector<Allotment>>;

struct Placement {
  Seating seating;
  /// Those that have yet to be told to leave.
  std::set<TaskId> victims;
};

/// Foresees what will start once the tasks that are being stopped have left. Offer it the ready
/// tasks in their order.
///
/// It keeps nothing from one exchange to the next. Whoever looks finds the room that is being made
/// already, so no two workers make room for one task.
class Forecast {
 public:
  /// `rooms` are those of the workers that take tasks now.
  Forecast(std::map<WorkerId, Room> rooms, std::vector<Occupant> occupants);

  /// Nullopt if the task will have to wait.
  std::optional<Placement> offer(const Contender& task);

 private:
  using Victims = std::vector<const Occupant*>;

  [[nodiscard]] bool has_slot(const Contender& task, const Victims& victims) const;
  /// Empty if there would be too little room.
  [[nodiscard]] Seating seat(const Contender& task, const Site& site, const Victims& victims) const;
  [[nodiscard]] Victims choose_victims(const Contender& task, const Site& site) const;
  [[nodiscard]] bool would_go_to(const Contender& ahead, const Contender& task,
                                 const Seating& seating, const Victims& victims) const;
  std::optional<Placement> place_in_free_room(const Contender& task);
  std::optional<Placement> place_by_force(const Contender& task);
  void remove(const Victims& leavers);

  std::map<WorkerId, Room> rooms_;
  /// Those that are the least harm to stop come first.
  std::vector<Occupant> occupants_;
  /// By gate: how many will have left, less how many will have started.
  std::map<std::int64_t, int> freed_slots_;
  /// The tasks that were offered and will have to wait.
  std::vector<Contender> blocked_;
  /// The workers that some task is leaving.
  std::set<WorkerId> emptying_;
  /// By urgent task, those that its own victims are leaving.
  std::map<TaskId, std::set<WorkerId>> emptying_for_;
  /// Those given a task that is about to start, perhaps elsewhere.
  std::set<WorkerId> uncertain_;
};

}  // namespace jobq
