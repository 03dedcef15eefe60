#pragma once

#include <string>

#include "workers/ssh/session.hpp"
#include "workers/ssh/settings.hpp"

namespace jobq::ssh {

/// Runs `line` on the host with this process's stdin, stdout and stderr, none of which waits for
/// another. Returns its exit status, or 128+N after signal N. Throws UserError if it is cut off.
int relay(Session& session, const Settings& settings, const std::string& line);

}  // namespace jobq::ssh
