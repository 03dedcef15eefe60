#pragma once

#include "base/clock.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::workers {

/// Waits until the notify rules have tried each end that is due, but no longer than `limit`.
void await_notifications(const storage::QueuePaths& queue, Millis limit);

}  // namespace jobq::workers
