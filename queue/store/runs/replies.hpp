#pragma once

#include <optional>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "queue/store/records.hpp"
#include "queue/store/store.hpp"

// The parts of a reply that only read the queue.

namespace jobq::store {

std::vector<protocol::Peer> peers_of(Database& db, const WorkerRecord& worker);

Millis time_to_next_call(Database& db, const WorkerRecord& worker, Instant now);

/// The reply to an idle worker that has no news, nothing to claim and no heartbeat due. Otherwise
/// nullopt, and it needs an exchange. A bell wakes every worker, and if each then took the write
/// lock, hundreds of idle ones would starve whoever rang it.
std::optional<protocol::Reply> answer_without_writing(Store& store,
                                                      const protocol::Request& request);

}  // namespace jobq::store
