#pragma once

#include <cstdint>

// SQLite's application_id, in the header of the file.

namespace jobq::storage {

/// "jobq" in ASCII.
inline constexpr std::int64_t queue_mark = 0x6a6f6271;

/// "jobk". A backup that could be opened as a queue would be changed, and would run its tasks.
inline constexpr std::int64_t backup_mark = 0x6a6f626b;

}  // namespace jobq::storage
