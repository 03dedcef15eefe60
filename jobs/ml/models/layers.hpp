// Layers of the built-in models. Each computes what LibTorch's operations do, to within rounding:
// with ../kernels where those are quicker, and otherwise, as on a GPU, with those operations.
#pragma once

#include <optional>

#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// Uniform between -bound and bound, on the CPU. LibTorch's generator gives only the seed: drawing
/// each weight from it takes as long as a step of training.
at::Tensor first_weights(at::IntArrayRef shape, double bound);

/// at::linear.
at::Tensor dense(const at::Tensor& x, const at::Tensor& weight,
                 const std::optional<at::Tensor>& bias);

/// at::dropout, with other random numbers from the same generator.
at::Tensor drop_out(const at::Tensor& x, double rate, bool training);

/// Two 3 x 3 convolutions, to 32 and 64 channels and each with ReLU, and 2 x 2 max-pooling.
/// `images` get no gradient. The kernel stays in float32 under autocast.
at::Tensor cnn_features(const at::Tensor& images, const at::Tensor& weight1,
                        const at::Tensor& bias1, const at::Tensor& weight2,
                        const at::Tensor& bias2);

}  // namespace jobq::ml
