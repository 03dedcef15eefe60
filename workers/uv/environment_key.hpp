#pragma once

#include "workers/uv/run_request.hpp"

namespace jobq::workers {

/// A name that two requests share only if uv would install the same packages for both, the
/// project's own aside. A project's lock file must be up to date.
std::string environment_key(const RunRequest& request, const Environment& environment);

}  // namespace jobq::workers
