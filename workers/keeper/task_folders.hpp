#pragma once

#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// Makes the output folder and the copy of the upload, and stamps this attempt's number.
void prepare_folders(const RunOrder& order);

/// Whether a later attempt has started. All attempts share one output folder, so this one must die.
/// It can happen when a worker is cut off or frozen for longer than its lease.
bool is_superseded(const RunOrder& order);

/// After this, a crash loses nothing that the task wrote to its output folder or its event file.
void sync_results(const RunOrder& order);

/// Whether the storage is unmounted, and something has been written beneath its mount point.
bool has_written_beneath_storage(const RunOrder& order);

bool is_storage_low(const RunOrder& order);

}  // namespace jobq::workers
