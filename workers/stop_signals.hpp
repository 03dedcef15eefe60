#pragma once

#include <vector>

namespace jobq::workers {

/// SIGTERM, SIGINT and, unless it runs under nohup, SIGHUP.
std::vector<int> stop_signals();

/// Holds them back until there is a handler for them, or lets them through.
void defer_stop_signals(bool deferred);

}  // namespace jobq::workers
