#pragma once

#include <span>
#include <vector>

#include "queue/store/records.hpp"
#include "queue/store/runs/runs.hpp"

// Where the ranks of a task go. A gang is the ranks of one attempt.

namespace jobq::store {

/// The worker's unavailable GPUs, without those on which it only waits for its turn.
std::set<std::string> gpus_out_of_reach(const WorkerRecord& worker);

/// False if it is paused, quiet or dead just now.
bool is_ready(const WorkerRecord& worker, Instant now);

/// Those of `others` that could hold ranks of a task beside `worker`. Of workers that hand out the
/// same GPUs, only one can.
std::vector<WorkerRecord> possible_partners(const Needs& needs, const WorkerRecord& worker,
                                            std::span<const WorkerRecord> others);

/// The same, of those that are ready.
std::vector<WorkerRecord> ready_partners(const Needs& needs, const WorkerRecord& worker,
                                         std::span<const WorkerRecord> others, Instant now);

/// What is free on a worker for a task at `place`, going by that worker's last exchange.
Room room_of(Database& db, const WorkerRecord& worker, Place place);

/// A seat for each rank, on as few workers as there is room on, with those on `worker` taken from
/// `room`. Empty if there is too little room, or if they are best placed without `worker`: only a
/// worker that takes part knows that nothing ahead of the task in line is waiting for that room.
std::vector<Seat> seat_ranks(Database& db, Place place, const Needs& needs,
                             const WorkerRecord& worker, Room& room,
                             std::span<const WorkerRecord> partners);

/// Whether the task could start if these workers ran nothing else, and `worker` had its turn.
bool could_seat_ranks(const Needs& needs, const WorkerRecord& worker,
                      std::span<const WorkerRecord> partners);

}  // namespace jobq::store
