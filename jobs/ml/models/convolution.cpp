#include "jobs/ml/models/convolution.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include "jobs/ml/kernels/convolution.hpp"
#include "jobs/ml/kernels/simd.hpp"
#include "jobs/ml/parallel.hpp"

namespace jobq::ml {
namespace {

using kernels::Convolution;

/// Cuts a pass into a share for each thread: by images, or also by channels where it would cost
/// more for each thread to go through all the weights.
class Shares {
 public:
  /// `target` [images, channels, ...] is what the channels are counted in.
  Shares(const at::Tensor& target, const at::Tensor& weight)
      : images_(target.size(0)), channels_(target.size(1)) {
    const std::size_t threads = at::get_num_threads();
    if (weight.numel() * at::get_num_threads() > target.numel()) {
      channel_parts_ = std::clamp<std::size_t>(channels_ / (2 * line), 1, threads);
      while (threads % channel_parts_ != 0) {
        --channel_parts_;
      }
    }
    image_parts_ = std::min(threads / channel_parts_, images_);
  }

  [[nodiscard]] std::int64_t image_parts() const { return static_cast<std::int64_t>(image_parts_); }

  /// Calls `work(image part, share)` for all the shares at once.
  void run(const std::function<void(std::size_t, Convolution::Share)>& work) const {
    Parts(image_parts_ * channel_parts_, 1).run([&](std::size_t part, kernels::Range) {
      const std::size_t i = part / channel_parts_;
      const std::size_t c = part % channel_parts_;
      work(i, {.images = {images_ * i / image_parts_, images_ * (i + 1) / image_parts_},
               .channels = {first_channel(c), first_channel(c + 1)}});
    });
  }

 private:
  static constexpr std::size_t line = 16;  ///< Floats in a cache line, which threads do not share.

  [[nodiscard]] std::size_t first_channel(std::size_t part) const {
    return part == channel_parts_ ? channels_ : channels_ / line * part / channel_parts_ * line;
  }

  std::size_t images_;
  std::size_t channels_;
  std::size_t image_parts_ = 1;
  std::size_t channel_parts_ = 1;
};

/// In which the channels are adjacent, for images or for rows.
at::MemoryFormat format_of(const at::Tensor& tensor) {
  return tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
}

at::Tensor by_pixel(const at::Tensor& tensor) {
  return tensor.contiguous(format_of(tensor));
}

struct Convolve : torch::autograd::Function<Convolve> {
  /// `x` and `weight` have four dimensions, or two.
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& any_x,
                            const at::Tensor& any_weight, const std::optional<at::Tensor>& bias,
                            const Convolution& shape) {
    RECORD_USER_SCOPE("jobq::convolve");
    const at::Tensor x = by_pixel(any_x);
    const at::Tensor weight = by_pixel(any_weight);
    context->save_for_backward({x, weight});
    context->saved_data["has bias"] = bias.has_value();
    context->saved_data["height"] = numbers_of(shape.height);
    context->saved_data["width"] = numbers_of(shape.width);

    std::vector sizes = {x.size(0), shape.outputs, shape.height.output(), shape.width.output()};
    sizes.resize(x.dim());
    at::Tensor y = at::empty(sizes, x.options(), format_of(x));
    Shares(y, weight).run([&](std::size_t, Convolution::Share share) {
      shape.forward(share, x.data_ptr<float>(), weight.data_ptr<float>(),
                    bias ? bias->data_ptr<float>() : nullptr, y.data_ptr<float>());
    });
    return y;
  }

  static std::vector<at::Tensor> backward(torch::autograd::AutogradContext* context,
                                          const std::vector<at::Tensor>& gradients) {
    const std::vector<at::Tensor> saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& weight = saved[1];
    const at::Tensor dy = by_pixel(gradients[0]);
    const Convolution shape{.height = axis_of(context->saved_data["height"].toIntVector()),
                            .width = axis_of(context->saved_data["width"].toIntVector()),
                            .inputs = x.size(1),
                            .outputs = dy.size(1)};
    const bool has_bias = context->saved_data["has bias"].toBool();
    return {context->needs_input_grad(0) ? input_gradient(shape, x, weight, dy) : at::Tensor(),
            context->needs_input_grad(1) ? weight_gradient(shape, x, weight, dy) : at::Tensor(),
            has_bias ? dy.movedim(1, -1).reshape({-1, shape.outputs}).sum(0) : at::Tensor(),
            at::Tensor()};
  }

  static at::Tensor input_gradient(const Convolution& shape, const at::Tensor& x,
                                   const at::Tensor& weight, const at::Tensor& dy) {
    at::Tensor dx = at::empty(x.sizes(), x.options(), format_of(x));
    Shares(dx, weight).run([&](std::size_t, Convolution::Share share) {
      shape.input_gradient(share, dy.data_ptr<float>(), weight.data_ptr<float>(),
                           dx.data_ptr<float>());
    });
    return dx;
  }

  static at::Tensor weight_gradient(const Convolution& shape, const at::Tensor& x,
                                    const at::Tensor& weight, const at::Tensor& dy) {
    const Shares shares(dy, weight);
    std::vector<at::Tensor> sums(shares.image_parts());
    std::ranges::generate(sums, [&] { return at::empty_like(weight); });
    shares.run([&](std::size_t part, Convolution::Share share) {
      shape.weight_gradient(share, x.data_ptr<float>(), dy.data_ptr<float>(),
                            sums[part].data_ptr<float>());
    });
    std::for_each(sums.begin() + 1, sums.end(), [&](const at::Tensor& sum) { sums[0].add_(sum); });
    return sums[0];
  }

  static std::vector<std::int64_t> numbers_of(const Convolution::Axis& axis) {
    return {axis.input, axis.taps, axis.stride, axis.padding, axis.dilation};
  }

  static Convolution::Axis axis_of(const std::vector<std::int64_t>& numbers) {
    return {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]};
  }
};

/// oneDNN has kernels for ARM and bfloat16, and cuts work finer than by images, as many threads
/// need.
bool suit_convolution(const at::Tensor& x, const at::Tensor& weight,
                      const std::optional<at::Tensor>& bias) {
  constexpr int most_threads = 16;
  const int threads = at::get_num_threads();
  return is_plain_float(x) && is_plain_float(weight) &&
         (!bias || (is_plain_float(*bias) && bias->is_contiguous())) &&
         fit_together(x, weight, bias) && kernels::native_lanes() > 4 &&
         !at::autocast::is_autocast_enabled(at::kCPU) && threads <= most_threads &&
         threads <= x.size(0);
}

bool is_valid(const Convolution::Axis& axis) {
  return axis.stride > 0 && axis.dilation > 0 && axis.padding >= 0 && axis.output() > 0;
}

}  // namespace

at::Tensor convolve(const at::Tensor& x, const at::Tensor& weight,
                    const std::optional<at::Tensor>& bias, at::IntArrayRef stride,
                    at::IntArrayRef padding, at::IntArrayRef dilation, std::int64_t groups) {
  const auto is_pair = [](at::IntArrayRef sizes) { return sizes.size() == 1 || sizes.size() == 2; };
  if (x.dim() == 4 && weight.dim() == 4 && groups == 1 && is_pair(stride) && is_pair(padding) &&
      is_pair(dilation) && suit_convolution(x, weight, bias)) {
    const Convolution shape{
        .height = {x.size(2), weight.size(2), stride.front(), padding.front(), dilation.front()},
        .width = {x.size(3), weight.size(3), stride.back(), padding.back(), dilation.back()},
        .inputs = weight.size(1),
        .outputs = weight.size(0)};
    if (is_valid(shape.height) && is_valid(shape.width)) {
      return Convolve::apply(x, weight, bias, shape);
    }
  }
  // Unlike contiguous(), this gives a single channel the strides by which LibTorch picks a layout.
  const at::Tensor images = x.dim() == 4 ? x.to(x.options(), /*non_blocking=*/false, /*copy=*/false,
                                                at::MemoryFormat::ChannelsLast)
                                         : x;
  return at::conv2d(images, weight, bias, stride, padding, dilation, groups);
}

at::Tensor convolve_rows(const at::Tensor& x, const at::Tensor& weight,
                         const std::optional<at::Tensor>& bias) {
  constexpr std::int64_t fewest_rows = 32;  // It takes these to pay for transposing the weight.
  if (x.dim() >= 2 && weight.dim() == 2 && is_plain_float(x)) {
    const at::Tensor rows = x.flatten(0, -2);
    if (rows.size(0) >= fewest_rows && suit_convolution(rows, weight, bias)) {
      const Convolution shape{
          .height = {}, .width = {}, .inputs = weight.size(1), .outputs = weight.size(0)};
      std::vector<std::int64_t> sizes = x.sizes().vec();
      sizes.back() = shape.outputs;
      return at::_unsafe_view(Convolve::apply(rows, weight, bias, shape), sizes);
    }
  }
  return at::linear(x, weight, bias);
}

bool fit_together(const at::Tensor& x, const at::Tensor& weight,
                  const std::optional<at::Tensor>& bias) {
  return x.size(1) == weight.size(1) &&
         (!bias || (bias->dim() == 1 && bias->size(0) == weight.size(0)));
}

void lay_out_for_convolutions(const NamedTensors& parameters) {
  for (const auto& [name, parameter] : parameters) {
    // One that shares its memory with another tensor has to go on doing so.
    if (parameter.dim() == 4 && parameter.has_storage() && parameter.storage().use_count() == 1) {
      parameter.set_data(by_pixel(parameter.detach()));
    }
  }
}

}  // namespace jobq::ml
