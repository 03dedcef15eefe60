#pragma once

#include "base/environment.hpp"
#include "workers/run/workplace.hpp"

// What a worker does for the steps of workflows. It offers the same to every task.

namespace jobq::workers {

/// Replaces whatever the submitter, or `--env`, gave these variables.
void set_step_variables(Environment& environment, const RunId& run, const Workplace& workplace);

/// Runs the script that the run has left at JQ_CLEAN_UP, if any. Its processes must be gone.
void clean_up_after(const RunId& run, const Spool& spool);

}  // namespace jobq::workers
