#pragma once

#include <optional>

#include "queue/store/read/watch.hpp"

namespace jobq {

/// Blocks until all the watched tasks have ended; false if `limit` passes first. Meanwhile it draws
/// progress on a terminal, and says once if none of them can move.
bool await_end(Store& store, Watch& watch, std::optional<Millis> limit);

}  // namespace jobq
