#pragma once

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// Records what is new in a report, if the run is open and is this worker's.
void record_report(Writer& writer, WorkerId worker, const protocol::RunReport& report);

}  // namespace jobq::store
