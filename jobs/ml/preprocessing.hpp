#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// How stored inputs become a model's.
struct Preprocessing {
  /// A byte becomes (byte / 255 - mean) / std. Both have one number, or one for each of three
  /// channels, into which a grey image is then repeated.
  std::vector<double> pixel_mean = {0};
  std::vector<double> pixel_std = {1};
  std::int64_t resize = 0;  ///< The side that images are scaled to; 0 leaves them.

  /// The shape that the model gets for an input of `shape`. Throws Error.
  [[nodiscard]] Shape shape_for(const Shape& shape) const;

  /// Writes a value for each byte, in one pass where LibTorch's operations take four.
  void normalize(std::string_view pixels, float* values, std::size_t channel = 0) const;
};

/// What the model gets for a batch that is in memory: [batch, shape...], in memory of its own.
at::Tensor inputs_of(const Examples& batch, const Preprocessing& preprocessing, at::Device device);

}  // namespace jobq::ml
