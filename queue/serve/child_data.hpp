#pragma once

#include "queue/model/task_spec.hpp"
#include "queue/store/store.hpp"

namespace jobq::serve {

/// Another host may give a child only data that the parent has. Throws UserError for any other
/// `--data`. Any other path in a job's parameters is left to mean a path on the child's own host.
void confine_data(TaskSpec& child, TaskId parent, store::Store& store);

}  // namespace jobq::serve
