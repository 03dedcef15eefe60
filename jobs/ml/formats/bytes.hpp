#pragma once

#include <cstdint>
#include <string_view>

#include "jobs/ml/error.hpp"

namespace jobq::ml {

/// The unsigned number in up to 8 bytes.
inline std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) {
    value = (value << 8U) | static_cast<unsigned char>(byte);
  }
  return value;
}

inline std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) {
    value = (value << 8U) | static_cast<unsigned char>(bytes[i]);
  }
  return value;
}

/// a * b + c for sizes that come from a file. Throws Error if any is negative or it overflows.
inline std::int64_t checked_multiply_add(std::int64_t a, std::int64_t b, std::int64_t c = 0) {
  std::int64_t result = 0;
  if (a < 0 || b < 0 || c < 0 || __builtin_mul_overflow(a, b, &result) ||
      __builtin_add_overflow(result, c, &result)) {
    throw Error("it declares an impossible size, so it is damaged");
  }
  return result;
}

}  // namespace jobq::ml
