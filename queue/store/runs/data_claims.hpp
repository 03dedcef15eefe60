#pragma once

#include <optional>

#include "queue/store/runs/claims.hpp"

// How a task's data bears on which worker takes it.

namespace jobq::store {

enum class DataVerdict : std::uint8_t {
  take,
  /// For a moment, to a worker that has both room and more of the data.
  leave,
  /// The worker would run it without its data, or without another option that it does not know.
  never
};

/// For the task that is next in line. It also settles what data the task inherits.
DataVerdict judge_by_data(Writer& writer, const Head& head, const Program& program,
                          const WorkerRecord& worker, const Room& room);

void record_data_copies(Database& db, const WorkerRecord& worker,
                        const std::set<std::string>& copies);

/// For a worker of release 0.1.0, which ignores the fields that it does not know.
void mark_as_outdated(Store& store, WorkerId worker);
bool is_too_old_for(Database& db, WorkerId worker, TaskId task);

/// The next in the line of `head` that such a worker can run, if it is not far behind.
std::optional<Place> next_for_old_worker(Database& db, const Head& head);

}  // namespace jobq::store
