#include "jobs/ml/models/model.hpp"

#include <cmath>
#include <filesystem>
#include <utility>
#include <vector>

#include <torch/nn/modules/conv.h>

#include "jobs/ml/error.hpp"
#include "jobs/ml/models/convolution.hpp"
#include "jobs/ml/models/layers.hpp"
#include "jobs/ml/models/network.hpp"
#include "jobs/ml/models/resnet.hpp"
#include "jobs/ml/models/script_model.hpp"

namespace jobq::ml {
namespace {

namespace nn = torch::nn;

/// With the state dict of torch.nn.Linear, and its distribution of first weights.
class Linear : public Network {
 public:
  Linear(std::int64_t inputs, std::int64_t outputs) {
    const double bound = 1 / std::sqrt(inputs);
    weight_ = register_parameter("weight", first_weights({outputs, inputs}, bound));
    bias_ = register_parameter("bias", first_weights({outputs}, bound));
  }

  at::Tensor forward(at::Tensor x) override { return dense(x.flatten(1), weight_, bias_); }

 private:
  at::Tensor weight_, bias_;
};

using Layer = std::shared_ptr<Linear>;

Layer linear(std::int64_t inputs, std::int64_t outputs) {
  return std::make_shared<Linear>(inputs, outputs);
}

class Mlp : public Network {
 public:
  Mlp(const ModelSpec& spec, std::int64_t depth, std::int64_t width, double dropout)
      : dropout_(dropout) {
    std::int64_t inputs = element_count(spec.input);
    for (std::int64_t i = 1; i <= depth; ++i, inputs = width) {
      hidden_.emplace_back(register_module(concat("fc", i), linear(inputs, width)));
    }
    last_ = register_module(concat("fc", depth + 1), linear(inputs, spec.outputs));
  }

  at::Tensor forward(at::Tensor x) override {
    for (const Layer& layer : hidden_) {
      x = drop_out(layer->forward(x).relu_(), dropout_, is_training());
    }
    return last_->forward(x);
  }

 private:
  double dropout_;
  std::vector<Layer> hidden_;
  Layer last_;
};

/// The network of PyTorch's MNIST example. Shapes are for 28 by 28 pixels.
class Cnn : public Network {
 public:
  explicit Cnn(const ModelSpec& spec)
      : conv1_(register_module("conv1", nn::Conv2d(spec.input[0], 32, 3))),
        conv2_(register_module("conv2", nn::Conv2d(32, 64, 3))),
        fc1_(register_module("fc1", linear(64 * side(spec.input[1]) * side(spec.input[2]), 128))),
        fc2_(register_module("fc2", linear(128, spec.outputs))) {}

  at::Tensor forward(at::Tensor x) override {
    x = cnn_features(x, conv1_->weight, conv1_->bias, conv2_->weight, conv2_->bias);
    x = drop_out(x.flatten(1), 0.25, is_training());             // [batch, 64 * 12 * 12]
    x = drop_out(fc1_->forward(x).relu_(), 0.5, is_training());  // [batch, 128]
    return fc2_->forward(x);
  }

 private:
  static std::int64_t side(std::int64_t pixels) { return (pixels - 4) / 2; }

  nn::Conv2d conv1_, conv2_;
  Layer fc1_, fc2_;
};

/// The CNN of the FedAvg paper (McMahan et al., 2017). It pools before ReLU, which then has a
/// quarter of the work.
class FedAvgCnn : public Network {
 public:
  explicit FedAvgCnn(const ModelSpec& spec)
      : conv1_(register_module("conv1", nn::Conv2d(spec.input[0], 32, taps))),
        conv2_(register_module("conv2", nn::Conv2d(32, 64, taps))),
        fc1_(register_module("fc1", linear(64 * (spec.input[1] / 4) * (spec.input[2] / 4), 512))),
        fc2_(register_module("fc2", linear(512, spec.outputs))) {}

  at::Tensor forward(at::Tensor x) override {
    for (const nn::Conv2d& conv :
         {conv1_, conv2_}) {  // To [batch, 32, 14, 14], then [batch, 64, 7, 7]
      x = convolve(x, conv->weight, conv->bias, /*stride=*/1, /*padding=*/taps / 2);
      x = at::max_pool2d(x, 2).relu_();
    }
    return fc2_->forward(fc1_->forward(x).relu_());
  }

 private:
  static constexpr std::int64_t taps = 5;

  nn::Conv2d conv1_, conv2_;
  Layer fc1_, fc2_;
};

class NetworkModel : public Model {
 public:
  explicit NetworkModel(std::shared_ptr<Network> network) : network_(std::move(network)) {}

  at::Tensor forward(const at::Tensor& inputs) override { return network_->forward(inputs); }
  at::Tensor features(const at::Tensor& inputs) override { return network_->features(inputs); }
  void set_training(bool training) override { network_->train(training); }
  NamedTensors parameters() const override { return named(network_->named_parameters()); }
  NamedTensors buffers() const override { return named(network_->named_buffers()); }

 private:
  static NamedTensors named(const torch::OrderedDict<std::string, at::Tensor>& items) {
    NamedTensors tensors;
    for (const auto& item : items) {
      tensors.emplace(item.key(), item.value());
    }
    return tensors;
  }

  std::shared_ptr<Network> network_;
};

void require_images(const ModelSpec& spec, std::int64_t smallest_side) {
  if (spec.input.size() != 3) {
    throw Error("the model ", spec.name, " needs images, but each example is a row of ",
                element_count(spec.input), " numbers; use the model mlp or linear");
  }
  if (spec.input[1] < smallest_side || spec.input[2] < smallest_side) {
    throw Error("the model ", spec.name, " needs at least ", smallest_side, " pixels a side, but ",
                "the images are ", shape_text(spec.input), "; set the parameter 'resize'");
  }
}

/// Null if no built-in model has that name.
std::shared_ptr<Network> make_network(const ModelSpec& spec) {
  if (spec.name == "linear") {
    return linear(element_count(spec.input), spec.outputs);
  }
  if (spec.name == "mlp") {
    return std::make_shared<Mlp>(spec, spec.depth, spec.width, spec.dropout);
  }
  if (spec.name == "2nn") {
    return std::make_shared<Mlp>(spec, 2, 200, 0);
  }
  if (spec.name == "cnn") {
    require_images(spec, 6);
    return std::make_shared<Cnn>(spec);
  }
  if (spec.name == "fedavg-cnn") {
    require_images(spec, 4);
    return std::make_shared<FedAvgCnn>(spec);
  }
  if (const ResNetLayout* const layout = find_resnet(spec.name)) {
    require_images(spec, 1);
    if (spec.input[0] != 1 && spec.input[0] != 3) {
      throw Error("the model ", spec.name, " needs 1 or 3 channels, not ", spec.input[0]);
    }
    return make_resnet(*layout, spec.outputs);
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<Model> make_model(const ModelSpec& spec, at::Device device) {
  if (auto network = make_network(spec)) {
    network->to(device);
    auto model = std::make_unique<NetworkModel>(std::move(network));
    lay_out_for_convolutions(model->parameters());
    return model;
  }
  if (!std::filesystem::is_regular_file(spec.name)) {
    throw Error("there is no model at ", spec.name, "; give linear, mlp, 2nn, cnn, fedavg-cnn, ",
                "resnet18, resnet34, resnet50, resnet101 or a TorchScript file");
  }
  return load_script_model(spec.name, device);
}

}  // namespace jobq::ml
