#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "queue/store/runs/runs.hpp"

// A gang is the ranks of one attempt. They are allotted together, and get ready each on its worker.
// Until all are ready none has started, so whatever goes wrong closes them all at once.

namespace jobq::store {

/// How long a worker has to show that it knows of its ranks. It may take longer to get them ready.
inline constexpr Millis start_deadline = std::chrono::seconds(30);

bool is_loopback(std::string_view address);

/// Opens a run on each seat, as the next attempt at a ready task.
RunId open_gang(Writer& writer, TaskId task, std::span<const Seat> seats);

/// Acts on the report of an open rank, after its events and before its end.
void record_rank_status(Writer& writer, const protocol::RunReport& report);

/// Calls off the gangs that have not started and cannot: cancelled, past the deadline, or given
/// room on the requesting worker that it turns out not to have.
void review_gangs(Writer& writer, const protocol::Request& request);

/// Puts the task back in the queue, if it has ranks that have yet to start.
void call_off_gang(Writer& writer, TaskId task, const std::string& why);

/// Nullopt until all the ranks are ready.
std::optional<protocol::Launch> describe_launch(Database& db, const RunId& run);

}  // namespace jobq::store
