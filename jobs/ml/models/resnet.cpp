#include "jobs/ml/models/resnet.hpp"

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <torch/nn/init.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/models/convolution.hpp"

namespace jobq::ml {
namespace {

namespace nn = torch::nn;

struct ConvShape {
  std::int64_t channels;
  std::int64_t kernel;
  std::int64_t stride;
};

/// A convolution and the batch normalisation after it, registered with `owner`.
class ConvNorm {
 public:
  ConvNorm(nn::Module& owner, const std::string& conv_name, const std::string& norm_name,
           std::int64_t inputs, ConvShape shape)
      : conv_(nn::Conv2dOptions(inputs, shape.channels, shape.kernel)
                  .stride(shape.stride)
                  .padding(shape.kernel / 2)
                  .bias(false)),
        norm_(shape.channels) {
    nn::init::kaiming_normal_(conv_->weight, 0, torch::kFanOut, torch::kReLU);
    owner.register_module(conv_name, conv_);
    owner.register_module(norm_name, norm_);
  }

  at::Tensor operator()(const at::Tensor& x) {
    return norm_(convolve(x, conv_->weight, std::nullopt, conv_->options.stride(),
                          conv_->weight.size(2) / 2));
  }

 private:
  nn::Conv2d conv_;
  nn::BatchNorm2d norm_;
};

class ResidualBlock : public nn::Module {
 public:
  ResidualBlock(std::int64_t inputs, const std::vector<ConvShape>& shapes) {
    ConvShape whole{.channels = inputs, .kernel = 1, .stride = 1};
    for (const ConvShape& shape : shapes) {
      const std::size_t number = path_.size() + 1;
      path_.emplace_back(*this, concat("conv", number), concat("bn", number), whole.channels,
                         shape);
      whole.channels = shape.channels;
      whole.stride *= shape.stride;
    }
    if (whole.channels != inputs || whole.stride != 1) {
      shortcut_.emplace(*register_module("downsample", std::make_shared<nn::Module>()), "0", "1",
                        inputs, whole);
    }
  }

  at::Tensor forward(const at::Tensor& input) {
    at::Tensor x = path_.front()(input);
    for (std::size_t i = 1; i < path_.size(); ++i) {
      x = path_[i](x.relu_());
    }
    return x.add_(shortcut_ ? (*shortcut_)(input) : input).relu_();
  }

 private:
  std::vector<ConvNorm> path_;
  std::optional<ConvNorm> shortcut_;
};

using BlockPlan = std::vector<ConvShape> (*)(std::int64_t width, std::int64_t stride);

std::vector<ConvShape> basic_block(std::int64_t width, std::int64_t stride) {
  return {{width, 3, stride}, {width, 3, 1}};
}

std::vector<ConvShape> bottleneck(std::int64_t width, std::int64_t stride) {
  return {{width, 1, 1}, {width, 3, stride}, {4 * width, 1, 1}};
}

class ResNet : public Network {
 public:
  ResNet(BlockPlan plan, const std::array<int, 4>& depths, std::int64_t outputs)
      : stem_(*this, "conv1", "bn1", 3, {.channels = 64, .kernel = 7, .stride = 2}) {
    std::int64_t channels = 64;
    for (unsigned stage = 0; stage < depths.size(); ++stage) {
      const auto layer =
          register_module(concat("layer", stage + 1), std::make_shared<nn::Module>());
      for (int i = 0; i < depths.at(stage); ++i) {
        const auto shapes = plan(64U << stage, stage > 0 && i == 0 ? 2 : 1);
        blocks_.push_back(
            layer->register_module(concat(i), std::make_shared<ResidualBlock>(channels, shapes)));
        channels = shapes.back().channels;
      }
    }
    fc_ = register_module("fc", nn::Linear(channels, outputs));
  }

  at::Tensor forward(at::Tensor x) override { return fc_(features(x)); }

  at::Tensor features(at::Tensor x) override {
    x = stem_(x.expand({-1, 3, -1, -1}));  // [batch, 64, h / 2, w / 2]
    x = at::max_pool2d(x, 3, /*stride=*/2, /*padding=*/1).relu_();
    for (const auto& block : blocks_) {
      x = block->forward(x);
    }
    return x.mean({2, 3});
  }

 private:
  ConvNorm stem_;
  std::vector<std::shared_ptr<ResidualBlock>> blocks_;
  nn::Linear fc_ = nullptr;
};

}  // namespace

std::shared_ptr<Network> make_resnet(const ResNetLayout& layout, std::int64_t outputs) {
  return std::make_shared<ResNet>(layout.has_bottlenecks ? bottleneck : basic_block, layout.depths,
                                  outputs);
}

}  // namespace jobq::ml
