#pragma once

#include "base/environment.hpp"

// The environment of `jq pool run` holds account keys, so its children get only a part.

namespace jobq::provisioners {

/// What it takes to find the user's configuration and to log in somewhere.
Environment login_environment(const Environment& own);

/// For a worker on this host: all but the account keys and what speaks of this process.
Environment local_worker_environment(Environment own);

}  // namespace jobq::provisioners
