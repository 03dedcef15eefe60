#pragma once

#include "base/file.hpp"
#include "workers/ssh/settings.hpp"

namespace jobq::ssh {

/// A socket that leads to the host's sshd, directly or through a proxy command, which ends with
/// this process. Throws UserError.
File dial(const Settings& settings);

}  // namespace jobq::ssh
