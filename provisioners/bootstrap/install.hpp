#pragma once

#include <memory>
#include <vector>

#include "provisioners/bootstrap/bundle.hpp"
#include "provisioners/bootstrap/shell_session.hpp"

// Each session's prelude must be `machine_prelude`.

namespace jobq::provisioners {

using Bundles = std::vector<std::shared_ptr<const Bundle>>;

/// Makes the machine's folder, and notes there that it uses these. Returns those that it lacks.
Bundles register_use(Bundles bundles, ShellSession& session);

/// Sends what an earlier try has not, checks it, and renames it into programs/. Bundles of its kind
/// that no machine uses are then removed.
void install(const Bundle& bundle, ShellSession& session);

}  // namespace jobq::provisioners
