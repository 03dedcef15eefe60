// Any two-dimensional convolution without groups, on channels-last images and weights.
//
// It leaves out the taps that fall on padding, which on a network's last, small maps are most of
// them, and needs no copy of the images in another layout.
#pragma once

#include <cstddef>

#include "jobs/ml/kernels/elementwise.hpp"

namespace jobq::ml::kernels {

struct Convolution {
  struct Axis {
    std::ptrdiff_t input = 1;  ///< In pixels, without the padding.
    std::ptrdiff_t taps = 1;
    std::ptrdiff_t stride = 1;
    std::ptrdiff_t padding = 0;
    std::ptrdiff_t dilation = 1;

    /// Below 1 if the taps do not fit.
    [[nodiscard]] std::ptrdiff_t output() const {
      return (input + 2 * padding - dilation * (taps - 1) - 1 + stride) / stride;
    }
  };

  /// The part of the work that a call does.
  struct Share {
    Range images;
    Range channels;  ///< Of the inputs in `input_gradient`, and otherwise of the outputs.
  };

  Axis height;
  Axis width;
  std::ptrdiff_t inputs = 0;  ///< Channels, like the next.
  std::ptrdiff_t outputs = 0;

  /// Writes `y` [images, height, width, outputs] from `x` [images, height, width, inputs], `weight`
  /// [outputs, height's taps, width's taps, inputs] and `bias`, which may be null.
  void forward(Share share, const float* x, const float* weight, const float* bias, float* y) const;

  /// Writes `dx`, the gradient of x, given that of y.
  void input_gradient(Share share, const float* dy, const float* weight, float* dx) const;

  /// Writes `gradient`, that of the weight, summed over the share's images.
  void weight_gradient(Share share, const float* x, const float* dy, float* gradient) const;
};

}  // namespace jobq::ml::kernels
