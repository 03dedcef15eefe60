#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "jobs/ml/formats/idx.hpp"

namespace jobq::ml {

/// Some rows of an IDX file that should have `count` of them. `rows` rise, and there is at least
/// one. The others are not read, unless the file is gzipped. Throws Error.
IdxArray read_idx_rows(const std::filesystem::path& file, std::span<const std::int64_t> rows,
                       std::int64_t count);

}  // namespace jobq::ml
