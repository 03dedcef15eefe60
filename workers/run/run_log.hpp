#pragma once

#include "queue/protocol/messages.hpp"
#include "workers/keeper/orders.hpp"

// The worker's own lines about its runs. A light task runs at every piece of news, so it gets a
// line only when it does not go back to waiting.

namespace jobq::workers {

void log_start(const protocol::Start& start, const RunOrder& order);
void log_end(const protocol::Start& start, const protocol::RunReport& run,
             const protocol::RunEnd& end, Millis duration);

}  // namespace jobq::workers
