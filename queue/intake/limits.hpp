#pragma once

#include <cstddef>
#include <cstdint>

// docs/reference/enqueue.md states these.

namespace jobq::intake::limits {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

/// With grids multiplied out.
struct Batch {
  std::size_t tasks = 0;
  std::size_t bytes = 0;
};

/// One call holds the write lock throughout.
inline constexpr Batch call{2'000'000, 2048 * mebibyte};
/// A worker holds all the children in memory.
inline constexpr Batch spawn{100'000, 256 * mebibyte};

inline constexpr std::size_t file_bytes = 1024 * mebibyte;
inline constexpr std::size_t entry_bytes = 16 * mebibyte;
inline constexpr std::size_t description_bytes = mebibyte;

/// Of a name, a group, a key, a tag or a label.
inline constexpr std::size_t name_bytes = kibibyte;
/// Parameters, tags, labels, volumes or variables of one task.
inline constexpr std::size_t pairs = 1000;

/// What Linux lets one argument or one `NAME=value` hold (MAX_ARG_STRLEN, less the final zero).
inline constexpr std::size_t word_bytes = 128 * kibibyte - 1;
/// Half of the usual ARG_MAX, which the inherited environment shares.
inline constexpr std::size_t command_bytes = mebibyte;

inline constexpr std::int64_t default_upload_bytes = 256 * mebibyte;
inline constexpr std::size_t upload_files = 200'000;

}  // namespace jobq::intake::limits
