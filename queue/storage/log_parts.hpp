#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/file.hpp"

// The files of one log, as log_file.hpp describes them. A part goes by the offset of its first
// byte.

namespace jobq::storage {

fs::path log_part_path(const fs::path& log, std::int64_t part);

/// In order.
std::vector<std::int64_t> log_parts(const fs::path& log);

/// Adds what is new of `bytes`, which belong at `offset` of a part of a log that is written
/// elsewhere, and drops parts as its writer does. Returns the size of that part. If it is less than
/// `offset`, nothing was added.
std::int64_t copy_into_log(const fs::path& log, std::int64_t part, std::int64_t offset,
                           std::string_view bytes);

}  // namespace jobq::storage
