#pragma once

#include "queue/store/store.hpp"
#include "queue/store/upkeep/restore.hpp"

namespace jobq::store {

/// Fits a queue that was made from a backup to a world that has moved on since: its workers are
/// gone, numbers have been used, and files have been removed. `replaced` is the queue's last file,
/// in any condition, or empty.
Restored settle_after_restore(Store& store, const storage::Storage& storage,
                              const fs::path& replaced);

}  // namespace jobq::store
