#pragma once

#include <optional>

#include "queue/store/read/watch.hpp"

namespace jobq::cli {

/// Blocks until all the watched tasks have ended; false if `limit` passes first. Meanwhile it draws
/// progress on a terminal, and says once if none of them can move.
bool await_end(store::Store& store, store::Watch& watch, std::optional<Millis> limit);

}  // namespace jobq::cli
