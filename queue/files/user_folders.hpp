#pragma once

#include "queue/files/file.hpp"
#include "queue/model/environment.hpp"

namespace jobq {

/// $XDG_STATE_HOME, or its default. Throws UsageError if the user has no home folder.
fs::path state_folder(const Environment& environment);

}  // namespace jobq
