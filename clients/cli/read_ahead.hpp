#pragma once

#include "queue/store/tasks/batch.hpp"

namespace jobq {

/// Gives the same tasks as `source`, which runs on another thread and a little ahead, so that
/// parsing and inserting have a core each. What `source` throws comes after the tasks before it.
TaskSource read_ahead(TaskSource source);

}  // namespace jobq
