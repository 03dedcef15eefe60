#pragma once

#include "base/file.hpp"

// What one task is given of another's files must stay as it was recorded. Only the owner's bit is
// changed, so the second call undoes the first, and a folder's listing for a transfer is the same.
// Both cost one system call if there is nothing to do, and pass over what they cannot change.

namespace jobq {

void make_read_only(const fs::path& folder);
void make_writable(const fs::path& folder);

}  // namespace jobq
