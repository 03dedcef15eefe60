#pragma once

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq {

/// $HOME, else the account's home folder, else the root, as at a login.
fs::path home_folder(const Environment& environment);

/// $XDG_CONFIG_HOME, or its default.
fs::path config_folder(const Environment& environment);

/// $XDG_CACHE_HOME, or its default. Empty if the user has no home folder.
fs::path cache_folder(const Environment& environment);

/// $XDG_STATE_HOME, or its default. Throws UsageError if the user has no home folder.
fs::path state_folder(const Environment& environment);

}  // namespace jobq
