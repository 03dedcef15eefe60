#pragma once

#include "queue/store/tasks/batch.hpp"

namespace jobq::cli {

/// Gives the same tasks as `source`, which runs on another thread and a little ahead, so that
/// parsing and inserting have a core each. What `source` throws comes after the tasks before it.
store::TaskSource read_ahead(store::TaskSource source);

}  // namespace jobq::cli
