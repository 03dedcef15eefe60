#pragma once

#include <cstdint>

#include "workers/mirror/mirror.hpp"

namespace jobq::workers {

/// Removes the copies that no run will want again, those that none has wanted for a week, and then
/// the least recently used until the disk has room for `bytes`. It never removes what a run is
/// using, or what the queue may not have yet.
void sweep(Mirror& mirror, std::int64_t bytes);

}  // namespace jobq::workers
