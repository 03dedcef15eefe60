#pragma once

#include <vector>

#include "queue/store/database.hpp"
#include "queue/protocol/messages.hpp"

namespace jobq {

/// All that a worker needs to start an open run. Pins the checkpoints that it names.
Start describe_start(Database& db, const RunId& run);

/// A task's dependencies, then its children, without their checkpoints.
std::vector<Input> inputs_of(Database& db, TaskId task);

}  // namespace jobq
