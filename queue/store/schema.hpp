#pragma once

#include "queue/store/database.hpp"

namespace jobq::store {

/// The format that this build writes: the number of the last file in migrations/.
int schema_version();

/// The format of the queue in `database`, 0 if the database is empty. Only reads.
/// Throws UsageError if it belongs to another program or to a newer jobq.
int checked_version(Database& database, const fs::path& file);

/// Brings the queue to schema_version(), in one transaction. Safe to race.
void migrate(Database& database, const fs::path& file);

[[noreturn]] void throw_not_a_queue(const fs::path& file, std::string_view reason);

}  // namespace jobq::store
