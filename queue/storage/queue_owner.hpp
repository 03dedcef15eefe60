#pragma once

#include <string>

#include "queue/storage/queue_paths.hpp"

// SQLite's WAL is safe for one host only. The owner's name is kept in a plain file, because the
// wrong host must not even open the database.

namespace jobq::storage {

/// Throws UsageError if the queue is another host's. Over a network, the first to ask owns it.
void require_ownership(const QueuePaths& paths, const std::string& host, bool is_on_network);

/// For an open queue on the host's own disk, which other hosts may mount. Never throws.
void mark_as_on_own_disk(const QueuePaths& paths, const std::string& host);

}  // namespace jobq::storage
