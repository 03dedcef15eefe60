#pragma once

#include "workers/ssh/session.hpp"
#include "workers/ssh/settings.hpp"

namespace jobq::ssh {

/// Shakes hands, and throws UserError unless the host proves to be the one on record.
void verify_host(Session& session, const Settings& settings);

}  // namespace jobq::ssh
