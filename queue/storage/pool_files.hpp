#pragma once

#include <optional>
#include <string>

#include "queue/storage/queue_paths.hpp"

namespace jobq::storage {

/// Private to the queue's owner, and removed with the pool.
fs::path pool_folder(const QueuePaths& queue, const std::string& pool);

/// Held for as long as the File is open; nullopt if another process has it. One is for
/// `jq pool run`, and one for whoever acts on a pool's machines: that, or `jq pool rm`.
std::optional<File> try_lock_reconciler(const QueuePaths& queue);
std::optional<File> try_lock_pool(const QueuePaths& queue, const std::string& pool);

/// Whether `jq pool run` is running. It takes no lock, so it keeps none from starting.
bool is_reconciler_running(const QueuePaths& queue);

}  // namespace jobq::storage
