#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jobq::ml {

/// An array in the IDX format of MNIST.
struct IdxArray {
  enum class Type : std::uint8_t { u8 = 0x08, i8, i16 = 0x0B, i32, f32, f64 };

  Type type = Type::u8;
  std::vector<std::int64_t> shape;
  std::string data;  ///< Row-major and big-endian; exactly as long as type and shape say.

  /// Throws Error if a value is not finite.
  [[nodiscard]] std::vector<float> to_floats() const;
};

/// Throws Error unless `bytes` is one whole array that is not empty.
IdxArray parse_idx(std::string bytes);

}  // namespace jobq::ml
