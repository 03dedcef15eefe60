#pragma once

#include <cstdint>
#include <filesystem>

#include "jobs/ml/data/examples.hpp"

namespace jobq::ml {

// CRC-32s, by which ranks tell whether they have read the same.
std::uint32_t checksum(const Examples& examples);
std::uint32_t file_checksum(const std::filesystem::path& file);

}  // namespace jobq::ml
