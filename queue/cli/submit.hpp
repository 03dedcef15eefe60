#pragma once

#include <vector>

#include "queue/cli/context.hpp"
#include "queue/intake/submission.hpp"

namespace jobq {

/// This process's folder and environment. It asks git nothing.
Origin origin_of(const Context& context);

/// Adds the tasks, and returns their ids once they are on disk. Warns of likely slips.
std::vector<TaskId> submit(Submission& submission, Origin origin, Context& context);

/// Warns of each of `needs` that no live worker could meet.
void warn_of_misfits(const std::vector<Needs>& needs, Context& context);

}  // namespace jobq
