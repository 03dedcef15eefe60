#pragma once

#include "workers/ssh/session.hpp"
#include "workers/ssh/settings.hpp"

namespace jobq::ssh {

/// Offers the agent's keys and the key files, in the order in which `ssh` would. Never prompts.
/// Throws UserError, which says what became of each key, or NeedsOpenssh if `ssh` has more to try.
void log_in(Session& session, const Settings& settings);

}  // namespace jobq::ssh
