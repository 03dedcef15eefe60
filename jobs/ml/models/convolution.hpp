#pragma once

#include <cstdint>
#include <optional>

#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// at::conv2d. On the CPU the result is channels-last, and it is quickest if the arguments are too.
at::Tensor convolve(const at::Tensor& x, const at::Tensor& weight,
                    const std::optional<at::Tensor>& bias, at::IntArrayRef stride = 1,
                    at::IntArrayRef padding = 0, at::IntArrayRef dilation = 1,
                    std::int64_t groups = 1);

/// at::linear, as a convolution of images of one pixel where that is quicker.
at::Tensor convolve_rows(const at::Tensor& x, const at::Tensor& weight,
                         const std::optional<at::Tensor>& bias);

/// Whether the channels of a layer's arguments agree. If not, LibTorch is left to explain it.
bool fit_together(const at::Tensor& x, const at::Tensor& weight,
                  const std::optional<at::Tensor>& bias);

/// Makes the weights of convolutions channels-last. Only their strides change.
void lay_out_for_convolutions(const NamedTensors& parameters);

}  // namespace jobq::ml
