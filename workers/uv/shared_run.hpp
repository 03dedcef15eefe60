#pragma once

#include "workers/uv/run_request.hpp"

namespace jobq::workers {

/// Builds the environment in the folder `environments` unless it is there, and becomes the
/// `uv run`, which keeps the lock on `cache`. Returns if the request must be left to uv.
void run_in_shared_environment(RealUv uv, const RunRequest& request, const fs::path& environments,
                               const File& cache);

}  // namespace jobq::workers
