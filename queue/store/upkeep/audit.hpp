#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "queue/store/database.hpp"

// Checks of a queue's health. They change nothing, and take no write lock.

namespace jobq::store {

/// The first few faults that SQLite finds in pages, indexes, constraints and references.
std::vector<std::string> find_damage(Database& database);

/// The first few of each kind of stored count or state that differs from what the rows give.
std::vector<std::string> find_miscounts(Database& database);

std::int64_t count_ready_tasks(Database& database);

/// Whether a version of SQLite, such as "3.40.1", can lose pages when a checkpoint races with a
/// commit that resets the WAL.
bool has_wal_reset_fault(std::string_view version);

}  // namespace jobq::store
