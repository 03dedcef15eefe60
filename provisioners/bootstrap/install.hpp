#pragma once

#include "provisioners/bootstrap/bundle.hpp"
#include "provisioners/bootstrap/shell_session.hpp"

namespace jobq {

/// Sends what an earlier try has not, checks it, and renames it into programs/. Bundles of its kind
/// that no machine uses are then removed. The session's prelude must be `machine_prelude`.
void install(const Bundle& bundle, ShellSession& session);

}  // namespace jobq
