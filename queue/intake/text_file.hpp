#pragma once

#include <cstddef>
#include <string>

#include "base/file.hpp"

namespace jobq::intake {

/// The bytes of a file, or of standard input for `-`. Throws UsageError if it cannot be read, is
/// longer than `most_bytes`, or has a line that is not UTF-8 text.
std::string read_text_file(const fs::path& path, std::size_t most_bytes);

}  // namespace jobq::intake
