#include "jobs/ml/preprocessing.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/kernels/elementwise.hpp"

namespace jobq::ml {
namespace {

/// Of pixels whose `shape` is [batch, channels, height, width], if each channel has its constants.
at::Tensor normalized(std::string_view pixels, Shape shape, const Preprocessing& preprocessing,
                      at::Device device) {
  const std::size_t channels = preprocessing.pixel_mean.size();
  const bool repeats = channels > 1 && shape[1] == 1;
  if (!device.is_cpu()) {
    at::Tensor inputs =
        sent_to(device, at::from_blob(const_cast<char*>(pixels.data()), shape, at::kByte)).div(255);
    inputs = repeats ? inputs.repeat({1, 3, 1, 1}) : inputs;
    for (std::size_t channel = 0; const at::Tensor& part : inputs.chunk(channels > 1 ? 3 : 1, 1)) {
      part.sub_(preprocessing.pixel_mean[channel]).div_(preprocessing.pixel_std[channel]);
      ++channel;
    }
    return inputs;
  }
  shape[1] = repeats ? 3 : shape[1];
  at::Tensor inputs = at::empty(shape);
  const auto run = static_cast<std::size_t>(channels > 1 ? shape[2] * shape[3] : inputs.numel());
  for (std::size_t i = 0; i * run < static_cast<std::size_t>(inputs.numel()); ++i) {
    preprocessing.normalize(pixels.substr((repeats ? i / 3 : i) * run, run),
                            inputs.data_ptr<float>() + (i * run), i % channels);
  }
  return inputs;
}

}  // namespace

Shape Preprocessing::shape_for(const Shape& shape) const {
  if (resize > 0 && shape.size() != 3) {
    throw Error("the parameter 'resize' is for images, but the data is a table; leave it out");
  }
  Shape result = resize > 0 ? Shape{shape[0], resize, resize} : shape;
  if (pixel_mean.size() > 1) {
    if (shape.size() != 3 || (shape[0] != 1 && shape[0] != 3)) {
      throw Error("inputs of shape ", shape_text(shape), " have no red, green and blue; give the ",
                  "parameters 'pixel_mean' and 'pixel_std' one number each");
    }
    result[0] = 3;
  }
  return result;
}

void Preprocessing::normalize(std::string_view pixels, float* values, std::size_t channel) const {
  kernels::normalize(pixels, static_cast<float>(pixel_mean[channel]),
                     static_cast<float>(pixel_std[channel]), values);
}

at::Tensor inputs_of(const Examples& batch, const Preprocessing& preprocessing, at::Device device) {
  Shape shape = batch.shape;
  shape.insert(shape.begin(), batch.size());
  at::Tensor inputs =
      batch.pixels.empty()
          ? sent_to(device, at::from_blob(const_cast<float*>(batch.values.data()), shape).clone())
          : normalized(batch.pixels.view(), shape, preprocessing, device);
  if (const std::int64_t side = preprocessing.resize;
      side > 0 && (inputs.size(2) != side || inputs.size(3) != side)) {
    inputs = at::upsample_bilinear2d(inputs, {side, side}, /*align_corners=*/false);
  }
  return inputs;
}

}  // namespace jobq::ml
