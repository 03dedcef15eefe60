#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "jobs/ml/formats/shared_bytes.hpp"

namespace jobq::ml {

/// An array as numpy.save writes it. The conversions give its elements in row-major order.
class NpyArray {
 public:
  /// Throws Error unless `bytes` is one whole array of numbers or text that is not empty. An array
  /// of objects is a pickle, and is refused unread.
  explicit NpyArray(const SharedBytes& bytes);

  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  [[nodiscard]] bool holds_bytes() const { return kind_ == 'u' && width_ == 1; }
  [[nodiscard]] bool holds_fractions() const { return kind_ == 'f'; }
  [[nodiscard]] bool holds_text() const { return kind_ == 'U' || kind_ == 'S'; }

  /// Makes [count, height, width, channels] into [count, channels, height, width].
  void move_last_axis_to_second();

  /// The elements as they are stored.
  [[nodiscard]] SharedBytes to_bytes() const;

  /// Throws Error if it holds text, or a value is not finite.
  [[nodiscard]] std::vector<float> to_floats() const;

  /// As UTF-8. Throws Error if they are not text.
  [[nodiscard]] std::vector<std::string> to_texts() const;

 private:
  void read_type(std::string_view descr);
  [[nodiscard]] double decode(std::string_view element) const;

  char kind_ = 0;  ///< As numpy.dtype.kind.
  std::int64_t width_ = 0;
  bool is_big_endian_ = false;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> strides_;  ///< In bytes.
  SharedBytes data_;
};

}  // namespace jobq::ml
