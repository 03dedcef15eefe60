#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "queue/intake/upload_listing.hpp"
#include "queue/storage/storage.hpp"

namespace jobq::intake {

struct TakenUpload {
  /// Relative to storage. Empty for a project that has no code.
  std::string snapshot;
  UploadSource source;
};

/// Takes a snapshot of `folder`, as upload_listing.hpp lists it, with modes and links kept, and
/// returns once it is on disk. Equal content gives the same path, and each file is stored once.
/// Throws UsageError if the folder is empty, unreadable or over `limit` bytes.
TakenUpload make_upload(const UploadFolder& folder, const Origin& origin,
                        const storage::Storage& storage, std::int64_t limit);

// Its two halves, for a folder and a storage that are on different hosts.

/// Its entries have their hashes, and the modes that the snapshot gives them. It has none
/// for a project without code.
UploadPlan plan_upload(const UploadFolder& wanted, const Origin& origin, const fs::path& storage,
                       std::int64_t limit);

/// `fill` makes the folder that it is given, and returns its entries. Those without a hash are
/// read. The result is the snapshot.
std::string build_upload(const storage::Storage& storage,
                         const std::function<std::vector<UploadEntry>(const fs::path&)>& fill);

}  // namespace jobq::intake
