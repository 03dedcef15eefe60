#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace jobq::ml {

/// Files are held in memory whole, so one that is or unpacks to more than this is refused.
inline constexpr std::size_t max_file_bytes = std::size_t{8} << 30U;

/// The file's contents, unpacked if it is gzipped, whatever its name. Throws Error.
std::string read_file(const std::filesystem::path& file, std::size_t max_bytes = max_file_bytes);

/// Throws Error unless every byte was written.
void write_file(const std::filesystem::path& file, std::string_view bytes);

}  // namespace jobq::ml
