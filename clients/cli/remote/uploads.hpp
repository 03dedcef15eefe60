#pragma once

#include <cstdint>
#include <string>

#include "clients/cli/remote/dialogue.hpp"
#include "queue/storage/storage.hpp"

// `--upload` from another host. A snapshot that the queue has already does not travel.

namespace jobq::cli::remote {

/// `written` is how the user named the folder. Throws UsageError as `make_upload` does.
void send_upload(Dialogue& dialogue, const intake::UploadFolder& written, const Origin& origin,
                 const fs::path& storage, std::int64_t limit);

/// Returns the snapshot's path relative to `storage`, once it is on disk.
std::string receive_upload(Dialogue& dialogue, const Upload& upload,
                           const storage::Storage& storage);

}  // namespace jobq::cli::remote
