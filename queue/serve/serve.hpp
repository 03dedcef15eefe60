#pragma once

#include <optional>

#include "queue/model/ids.hpp"
#include "queue/protocol/channel.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::serve {

/// Answers a worker on another host until the pipe ends, which throws PipeError. `machine` is the
/// one at the far end, if a pool dialled it.
[[noreturn]] void serve(protocol::Channel& channel, const storage::QueuePaths& queue,
                        std::optional<MachineId> machine);

}  // namespace jobq::serve
