#pragma once

#include "queue/store/writer.hpp"

namespace jobq::store {

/// Puts an ended task back in the queue, and leaves its children and ended dependants as they are.
void run_again(Writer& writer, TaskId task);

}  // namespace jobq::store
