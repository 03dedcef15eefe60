#pragma once

#include <optional>
#include <string>

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

// How the ends of a gang's ranks become the end of one attempt.

namespace jobq::store {

/// Has the ranks that are left asked to stop, `delay` from now at the latest.
void stop_gang(Writer& writer, TaskId task, Millis delay = Millis(0));

/// Fails a rank, open or not, for what it did to the others, and stops them all. Does nothing if
/// they are being stopped already, when they cannot be expected to keep in step.
void blame_rank(Writer& writer, const RunId& run, const std::string& error,
                Outcome outcome = Outcome::failed);

/// Closes an open rank. If that leaves none open, returns the end of the whole attempt, and
/// `disband` must follow.
std::optional<protocol::RunEnd> close_rank(Writer& writer, const RunId& run, protocol::RunEnd end,
                                           bool cancelling);

/// The rank whose end has become that of an attempt which is over, if any.
std::optional<int> blamed_rank(Database& db, const RunId& run);

/// Clears up after a gang whose attempt has had this end.
void disband(Writer& writer, const RunId& run, const protocol::RunEnd& end);

}  // namespace jobq::store
