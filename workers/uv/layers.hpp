#pragma once

#include "workers/uv/real_uv.hpp"

// A task's Python sees two virtual environments. The shared one has the dependencies, and never
// changes once it is whole. The task's own, in its copy, has the packages that are built from that
// copy, since uv installs those as links to their sources.

namespace jobq::workers {

/// Throws UserError if `venv` is no virtual environment.
fs::path site_packages_of(const fs::path& venv);

/// Has the shared environment's Python look first in the own layer of whichever task runs it.
void look_in_own_layers(const fs::path& shared);

/// Has the console scripts in `own` find the shared packages.
void look_in_shared_layer(const fs::path& own, const fs::path& shared);

/// Sets the variables for a command that is to run with both.
void activate_layers(Environment& environment, const fs::path& own, const fs::path& shared);

/// If such a command calls uv to install into the active environment, that becomes its own.
void keep_changes_in_own_layer(Environment& environment, const Words& words);

}  // namespace jobq::workers
