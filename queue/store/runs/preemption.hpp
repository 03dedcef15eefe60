#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "queue/model/preemption.hpp"
#include "queue/protocol/messages.hpp"
#include "queue/store/records.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// The room that an urgent task will get.
struct Promise {
  Place place;
  /// 0 unless its group has a limit.
  std::int64_t gate = 0;
  Placement placement;
};

/// In the order of the line. It changes nothing.
std::vector<Promise> plan_room(Database& db, Instant now, std::vector<WorkerRecord> workers,
                               std::vector<Occupant> occupants);

/// Keeps the tasks behind an urgent one out of its room while that is being made. Otherwise the
/// first victim to leave would start again before the last had gone.
class Promises {
 public:
  explicit Promises(std::vector<Promise> promises = {}) : promises_(std::move(promises)) {}

  /// Call it before each claim, in the order of the line. It takes from `room` what is promised on
  /// `worker` to the tasks ahead of `place` that have not started.
  void keep_ahead_of(Database& db, Place place, WorkerId worker, Room& room);

  /// These speak of the promises that have been kept so far.
  [[nodiscard]] std::int64_t slots_in(std::int64_t gate) const;
  [[nodiscard]] bool are_on(WorkerId worker) const;

  /// Whether the task has been promised room elsewhere, and one behind it room on this worker.
  [[nodiscard]] bool would_be_broken_by(Database& db, TaskId task, WorkerId worker) const;

  /// Those promised to tasks that have not started.
  [[nodiscard]] std::set<std::string> gpus_on(Database& db, WorkerId worker) const;

 private:
  std::vector<Promise> promises_;
  std::size_t next_ = 0;
  std::vector<Promise> kept_;
};

/// Requeues the tasks that must give way to urgent ones, on any worker. Without an urgent task in
/// line it costs one look at an empty index.
Promises make_room(Writer& writer, const protocol::Request& request);

}  // namespace jobq::store
