#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "jobs/ml/formats/shared_bytes.hpp"

namespace jobq::ml {

/// Unpacked copies of large files, which tasks map and so share. A copy is only ever replaced, and
/// never written to. The source itself is not mapped: its owner may overwrite it in mid-training.
struct UnpackedCache {
  std::filesystem::path folder;  ///< Empty for no cache.
  std::uintmax_t smallest_source = std::uintmax_t{1} << 20U;
  /// Of all copies together; one may take half. The oldest make room.
  std::uintmax_t capacity = std::uintmax_t{4} << 30U;
  /// A source that changed more recently may change again without a new time stamp.
  std::chrono::seconds settled_after{2};

  static UnpackedCache of_user();

  /// What read_unpacked() gives, and throws. Nothing if the file is not one to be cached, or the
  /// cache cannot be used just now. Any number of processes may call it at once, and none waits.
  [[nodiscard]] std::optional<SharedBytes> read(const std::filesystem::path& source) const;
};

}  // namespace jobq::ml
