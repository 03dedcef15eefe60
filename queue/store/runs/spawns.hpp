#pragma once

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// Adds and steers the children of an attempt that has ended well, and returns how many it added.
/// What the queue refuses is the program's failure, and then nothing is done.
std::int64_t apply_to_children(Writer& writer, const RunId& run, protocol::RunEnd& end);

}  // namespace jobq::store
