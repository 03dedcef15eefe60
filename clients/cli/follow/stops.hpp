#pragma once

#include <vector>

#include "base/command_line/syntax.hpp"
#include "queue/model/ids.hpp"
#include "queue/store/store.hpp"

// For the commands that stop running tasks.

namespace jobq::cli {

Option no_wait_option();

/// The longest grace of the tasks that are being stopped, and a little more.
Millis time_to_stop(store::Store& store);

/// Waits that long for those of `tasks` that are being stopped, and warns of any that is left.
/// `tasks` are in order.
void await_stops(store::Store& store, const std::vector<TaskId>& tasks);

}  // namespace jobq::cli
