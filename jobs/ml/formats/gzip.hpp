#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace jobq::ml {

/// Files are held in memory whole, so one that is or unpacks to more than this is refused.
inline constexpr std::size_t max_file_bytes = std::size_t{8} << 30U;

/// The file's contents, unpacked if it is gzipped, whatever its name. Throws Error.
std::string read_unpacked(const std::filesystem::path& file,
                          std::size_t max_bytes = max_file_bytes);

}  // namespace jobq::ml
