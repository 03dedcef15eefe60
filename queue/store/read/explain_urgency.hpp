#pragma once

#include <vector>

#include "queue/store/read/explain_line.hpp"

namespace jobq::store {

/// Of a ready task with `--preempt`: which tasks are giving way to it, or why none is.
std::vector<Reason> explain_urgency(Store& store, const Candidate& task);

}  // namespace jobq::store
