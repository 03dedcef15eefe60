#pragma once

#include <cstddef>
#include <string>

#include "queue/files/file.hpp"

namespace jobq {

/// The text of a file as editors save it, in UTF-8: UTF-16 is converted. `-` is standard input.
/// Throws UsageError if it cannot be read, or is longer than `most_bytes`.
std::string read_text_file(const fs::path& path, std::size_t most_bytes);

}  // namespace jobq
