#pragma once

#include <string>

#include "queue/store/writer.hpp"

// A copy of a queue has the original's id, and so would take the original's machines for its own,
// and destroy those that it does not know. Its pools are therefore left alone until they are
// resumed. If it also has the original's storage, nothing in it can be changed until it is given
// one of its own.

namespace jobq::store {

/// Records which file the queue is in. If both its path and its inode are new, it is a copy.
void notice_copy(Store& store);

/// Gives it a name of its own. `original_storage` is the folder that the original keeps its files
/// in.
void mark_as_copy(Database& db, const fs::path& original_storage, const storage::Storage& storage);

/// Pauses every pool that makes machines, in a way that touches none of those.
void leave_pools_alone(Writer& writer);

bool is_left_alone(Database& db, const std::string& pool);

}  // namespace jobq::store
