#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// A network, whether built in or loaded from TorchScript; LibTorch's two module types share no
/// base.
class Model {
 public:
  virtual ~Model() = default;

  /// [batch, input...] to [batch, outputs], as logits where there are classes.
  virtual at::Tensor forward(const at::Tensor& inputs) = 0;
  /// What a ResNet's head gets: [batch, width]. Other models have no head, and return the inputs.
  virtual at::Tensor features(const at::Tensor& inputs) { return inputs; }
  virtual void set_training(bool training) = 0;
  [[nodiscard]] virtual NamedTensors parameters() const = 0;
  [[nodiscard]] virtual NamedTensors buffers() const = 0;

  [[nodiscard]] NamedTensors state_dict() const {
    NamedTensors state = parameters();
    state.merge(buffers());
    return state;
  }
};

struct ModelSpec {
  std::string name;  ///< A built-in model's, or the path of a TorchScript file.
  Shape input;       ///< Of one example.
  std::int64_t outputs = 0;
  std::int64_t depth = 0;  ///< Of `mlp`, like the next two: its hidden layers.
  std::int64_t width = 0;
  double dropout = 0;
};

/// The weights are drawn from LibTorch's generator for the CPU, whatever the device. Throws Error.
std::unique_ptr<Model> make_model(const ModelSpec& spec, at::Device device);

}  // namespace jobq::ml
