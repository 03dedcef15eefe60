#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <boost/hash2/xxhash.hpp>

#include "base/file.hpp"

namespace jobq::protocol {

inline constexpr std::int64_t piece_bytes = 256 << 10;

/// What a piece counts for in a turn. Making a file takes time too, however small it is.
inline std::int64_t weight_of_piece(std::string_view bytes) {
  return std::max<std::int64_t>(std::ssize(bytes), 16 << 10);
}

/// Against accidents: a torn partial copy, or a file that changed between two tries. Whoever could
/// forge it is the sender, who could as well send other bytes.
class Checksum {
 public:
  Checksum() = default;
  /// Of the start of a file.
  Checksum(const File& file, std::int64_t size) {
    for (std::int64_t offset = 0; offset < size; offset += piece_bytes) {
      add(file.read_at(offset, static_cast<std::size_t>(std::min(piece_bytes, size - offset))));
    }
  }

  Checksum& add(std::string_view bytes) {
    hash_.update(bytes.data(), bytes.size());
    return *this;
  }

  /// Call it once.
  std::uint64_t result() { return hash_.result(); }

 private:
  boost::hash2::xxhash_64 hash_;
};

}  // namespace jobq::protocol
