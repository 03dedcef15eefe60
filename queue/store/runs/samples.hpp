#pragma once

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// Adds a point to each of the run's `sys/` metrics, and thins their older ones. A repeat, and a
/// sample of a run that is not this worker's or had ended before this transaction, add nothing.
void record_sample(Writer& writer, WorkerId worker, const protocol::Sample& sample);

}  // namespace jobq::store
