#pragma once

#include "queue/protocol/messages.hpp"
#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// Turns an order to run a task on the host into one that runs it in its image, where its files
/// have the same paths. The order's variables go to the task, and `workers` to the engine. Writes
/// a script beside the order's events. Throws UserError.
void put_in_container(RunOrder& order, const protocol::Start& start, const fs::path& storage,
                      Environment workers);

}  // namespace jobq::workers
