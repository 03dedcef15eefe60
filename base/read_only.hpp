#pragma once

#include "base/file.hpp"

// Only the owner's bit is changed, so that it can be undone, and a folder's listing for a transfer
// stays the same. All of these pass over what they cannot change.

namespace jobq {

/// With all in it. These two cost one system call if the folder itself is so already.
void make_read_only(const fs::path& folder);
void make_writable(const fs::path& folder);

/// Read-only files in writable folders cannot be written over, and yet `rm -rf` removes them.
void make_files_read_only(const fs::path& folder);

}  // namespace jobq
