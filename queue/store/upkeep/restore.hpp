#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/storage/queue_paths.hpp"

namespace jobq::store {

struct RestoreOptions {
  /// Whether a queue that is there already may be replaced. A copy of it is kept.
  bool replace = false;
  /// Where the storage is now, if not where the backup says.
  fs::path storage_root;
  /// If the storage is not there, start an empty one.
  bool without_storage = false;
};

struct Restored {
  std::int64_t tasks = 0;
  TaskId next_id = 0;
  /// Tasks that were running when the backup was made.
  std::int64_t interrupted = 0;
  /// What the backup names, and the storage no longer has.
  std::int64_t missing_checkpoints = 0;
  std::int64_t missing_outputs = 0;
  std::vector<std::string> paused_pools;
  std::vector<std::int64_t> paused_notify_rules;
  /// The copy of the queue that was replaced; empty if there was none.
  fs::path replaced;
};

/// Makes `queue` what `backup` holds, which may also be another queue's file. Changes nothing in
/// storage. Throws UserError, and leaves the queue as it was, if the backup is bad, if its storage
/// is missing, or if any process has the queue open.
Restored restore(const storage::QueuePaths& queue, const fs::path& backup,
                 const RestoreOptions& options);

}  // namespace jobq::store
