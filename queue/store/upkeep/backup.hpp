#pragma once

#include <cstdint>

#include "queue/store/store.hpp"

namespace jobq::store {

/// Writes the queue's database, as it is at one moment, to `file`, and returns how many tasks it
/// holds. It keeps no writer waiting. The file appears whole, checked and synced, or not at all.
/// Throws UserError if `file` exists, unless `replace` is set and it is an earlier backup.
std::int64_t back_up(Store& store, const fs::path& file, bool replace);

/// Copies a database into a new file that only its owner can read, and gives that a mark from
/// file_marks.hpp.
void copy_database(Database& database, const fs::path& file, std::int64_t mark);

}  // namespace jobq::store
