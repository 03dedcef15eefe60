#include "jobs/ml/models/layers.hpp"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include "jobs/ml/kernels/cnn.hpp"
#include "jobs/ml/kernels/elementwise.hpp"
#include "jobs/ml/kernels/matrix.hpp"
#include "jobs/ml/models/convolution.hpp"
#include "jobs/ml/parallel.hpp"

namespace jobq::ml {
namespace {

namespace cnn = kernels::cnn;
using Context = torch::autograd::AutogradContext;
using Tensors = std::vector<at::Tensor>;

/// For a layer that outgrows the cache, or a batch that is worth sharing among threads, packing
/// the weight makes up for its cost.
bool is_small(const at::Tensor& x, const at::Tensor& weight) {
  return weight.numel() <= 256 * 1024 && x.size(0) <= (at::get_num_threads() == 1 ? 128 : 32);
}

bool suit_kernels(std::initializer_list<at::Tensor> tensors) {
  return std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
    return is_plain_float(tensor) && tensor.is_contiguous();
  });
}

float* floats(const at::Tensor& tensor) {
  return tensor.data_ptr<float>();
}

std::size_t extent(const at::Tensor& tensor, int dimension) {
  return static_cast<std::size_t>(tensor.size(dimension));
}

kernels::Matrix matrix(const at::Tensor& tensor) {
  return {floats(tensor), extent(tensor, 0), extent(tensor, 1)};
}

at::Tensor product(kernels::Matrix left, const at::Tensor& right) {
  at::Tensor result = at::empty({static_cast<std::int64_t>(left.rows), right.size(1)});
  kernels::multiply(left, floats(right), extent(right, 1), floats(result));
  return result;
}

std::int64_t next_seed() {
  return at::empty({}, at::kLong).random_().item<std::int64_t>();
}

struct Dense : torch::autograd::Function<Dense> {
  static at::Tensor forward(Context* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias) {
    RECORD_USER_SCOPE("jobq::dense");
    context->save_for_backward({x, weight});
    at::Tensor y = at::empty({x.size(0), weight.size(0)});
    kernels::linear(matrix(x), matrix(weight), floats(bias), floats(y));
    return y;
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const at::Tensor dy = gradients[0].contiguous();
    const at::Tensor bias_gradient = at::empty({dy.size(1)});
    const float one = 1;
    const kernels::Matrix ones{&one, 1, extent(dy, 0), /*row_step=*/0, /*column_step=*/0};
    kernels::multiply(ones, floats(dy), extent(dy, 1), floats(bias_gradient));
    return {context->needs_input_grad(0) ? product(matrix(dy), saved[1]) : at::Tensor(),
            product(matrix(dy).transposed(), saved[0]), bias_gradient};
  }
};

struct Dropout : torch::autograd::Function<Dropout> {
  static at::Tensor forward(Context* context, const at::Tensor& x, double rate) {
    RECORD_USER_SCOPE("jobq::drop_out");
    context->saved_data["rate"] = rate;
    context->saved_data["seed"] = next_seed();
    context->saved_data["format"] = x.suggest_memory_format();
    return masked(*context, x);
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    return {masked(*context, gradients[0]), at::Tensor()};
  }

  static at::Tensor masked(const Context& context, const at::Tensor& values) {
    const double rate = context.saved_data.at("rate").toDouble();
    const std::uint64_t seed = context.saved_data.at("seed").toInt();
    const at::Tensor from = values.contiguous(context.saved_data.at("format").toMemoryFormat());
    at::Tensor to = at::empty_like(from);
    Parts(from.numel(), Parts::many_elements).run([&](std::size_t, kernels::Range range) {
      kernels::drop_out(floats(from), floats(to), range, rate, seed);
    });
    return to;
  }
};

struct CnnFeatures : torch::autograd::Function<CnnFeatures> {
  static at::Tensor forward(Context* context, const at::Tensor& images, const at::Tensor& weight1,
                            const at::Tensor& bias1, const at::Tensor& weight2,
                            const at::Tensor& bias2) {
    RECORD_USER_SCOPE("jobq::cnn_features");
    at::Tensor features = at::empty(
        {images.size(0), weight2.size(0), (images.size(2) - 4) / 2, (images.size(3) - 4) / 2});
    const at::Tensor winners = at::empty({images.size(0), features.stride(0)}, at::kByte);
    Parts(extent(images, 0), 1).run([&](std::size_t, kernels::Range range) {
      cnn::forward({floats(weight1), floats(bias1), floats(weight2), floats(bias2)},
                   some_of(images, range), row<float>(features, range.begin),
                   row<cnn::Winner>(winners, range.begin));
    });
    context->save_for_backward({weight1, bias1, weight2, bias2, images, winners});
    return features;
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const at::Tensor& images = saved[4];
    const at::Tensor& winners = saved[5];
    const at::Tensor feature_gradients = gradients[0].contiguous();
    const Parts parts(extent(images, 0), 1);
    Tensors sums;  // For each parameter, [parts, elements]
    for (std::size_t i = 0; i < 4; ++i) {
      sums.push_back(at::empty({static_cast<std::int64_t>(parts.size()), saved[i].numel()}));
    }
    parts.run([&](std::size_t part, kernels::Range range) {
      const auto sum = [&](std::size_t i) { return row<float>(sums[i], part); };
      cnn::backward({floats(saved[0]), floats(saved[1]), floats(saved[2]), floats(saved[3])},
                    some_of(images, range), row<float>(feature_gradients, range.begin),
                    row<cnn::Winner>(winners, range.begin), {sum(0), sum(1), sum(2), sum(3)});
    });
    const auto total = [&](std::size_t i) { return sums[i].sum(0).view_as(saved[i]); };
    return {at::Tensor(), total(0), total(1), total(2), total(3)};
  }

  template <typename T>
  static T* row(const at::Tensor& tensor, std::size_t index) {
    return tensor.data_ptr<T>() + index * tensor.stride(0);
  }

  static cnn::Images some_of(const at::Tensor& images, kernels::Range range) {
    return {row<float>(images, range.begin), range.end - range.begin, extent(images, 2),
            extent(images, 3)};
  }
};

}  // namespace

at::Tensor first_weights(at::IntArrayRef shape, double bound) {
  at::Tensor weights = at::empty(shape);
  kernels::fill_uniformly({floats(weights), static_cast<std::size_t>(weights.numel())},
                          static_cast<float>(bound), next_seed());
  return weights;
}

at::Tensor dense(const at::Tensor& x, const at::Tensor& weight,
                 const std::optional<at::Tensor>& bias) {
  if (x.dim() == 2 && weight.dim() == 2 && bias && suit_kernels({x, weight, *bias}) &&
      is_small(x, weight) && fit_together(x, weight, bias) &&
      !at::autocast::is_autocast_enabled(at::kCPU)) {
    return Dense::apply(x, weight, *bias);
  }
  return convolve_rows(x, weight, bias);
}

at::Tensor drop_out(const at::Tensor& x, double rate, bool training) {
  if (training && x.is_cpu() && rate > 0 && rate < 1) {
    const at::Tensor values = x.scalar_type() == at::kBFloat16 ? x.to(at::kFloat) : x;
    if (is_plain_float(values)) {
      return Dropout::apply(values, rate).to(x.scalar_type());
    }
  }
  return at::dropout(x, rate, training);
}

at::Tensor cnn_features(const at::Tensor& images, const at::Tensor& weight1,
                        const at::Tensor& bias1, const at::Tensor& weight2,
                        const at::Tensor& bias2) {
  if (images.size(1) == 1 && suit_kernels({images, weight1, bias1, bias2})) {
    return CnnFeatures::apply(images, weight1, bias1, weight2.contiguous(), bias2);
  }
  const at::Tensor hidden = convolve(images, weight1, bias1).relu_();
  // Pooling before ReLU gives the same values and gradients, and ReLU a quarter of the work.
  return at::max_pool2d(convolve(hidden, weight2, bias2), 2).relu_();
}

}  // namespace jobq::ml
