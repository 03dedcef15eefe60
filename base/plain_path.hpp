#pragma once

#include "base/file.hpp"

// A path may hold any byte, but some of the places where a task meets one cannot. These give the
// folder itself if it fits, and else a link to it in /tmp/jobq-UID, whose name is always the same.

namespace jobq {

/// For JSON, which holds only UTF-8.
fs::path path_for_text(const fs::path& folder);

/// For PATH and its like, which also have no way to escape a colon.
fs::path path_for_list(const fs::path& folder);

}  // namespace jobq
