#pragma once

#include <string>

#include "queue/files/queue_paths.hpp"

namespace jobq {

/// For a queue on a network file system, where SQLite's WAL is safe for one host only. The first
/// host to ask owns the queue; any other gets a UsageError. It is kept in a plain file because the
/// wrong host must not even open the database.
void require_ownership(const QueuePaths& paths, const std::string& host);

}  // namespace jobq
