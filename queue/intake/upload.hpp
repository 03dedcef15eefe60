#pragma once

#include <cstdint>
#include <string>

#include "queue/files/storage.hpp"

namespace jobq {

/// Takes a snapshot of `folder`, as upload_listing.hpp lists it, with modes and links kept. Returns
/// its path relative to `storage`, once it is on disk. Equal content gives the same path, and is
/// stored once. Throws UsageError if the folder is empty, unreadable or over `limit` bytes.
std::string make_upload(const fs::path& folder, const Storage& storage, std::int64_t limit);

}  // namespace jobq
