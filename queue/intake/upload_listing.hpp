#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "queue/files/file.hpp"

namespace jobq {

struct UploadEntry {
  /// Relative to the uploaded folder.
  std::string path;
  /// A regular file, a folder or a link.
  fs::file_status status;
};

/// What an upload of `folder` holds, in a fixed order with folders before their contents. Left out
/// are `.git`, what git ignores or would ignore, sockets and devices, `storage`, and the files of
/// any open queue. Throws UsageError as soon as the files pass `limit` bytes.
std::vector<UploadEntry> list_upload(const fs::path& folder, const fs::path& storage,
                                     std::int64_t limit);

}  // namespace jobq
