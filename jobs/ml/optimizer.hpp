#pragma once

#include <string>
#include <vector>

#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

struct OptimizerSpec {
  std::string name;  ///< sgd, adam, adamw or adadelta
  double momentum = 0;
  double weight_decay = 0;
};

/// Updates parameters as Python's optimiser of the same name does with its default constants.
///
/// torch::optim lacks Adadelta, and keeps state by memory address in an archive that only
/// TorchScript can load. Here the state is named tensors, which are saved like weights, and the
/// arithmetic is LibTorch's fused kernels where it has them.
class Optimizer {
 public:
  /// `parameters` must be on their final device. Throws Error if none can be trained.
  Optimizer(OptimizerSpec spec, const NamedTensors& parameters);

  /// Applies the gradients and clears them.
  void step(double learning_rate);

  /// All that a later step depends on; copy into these tensors to restore it.
  [[nodiscard]] NamedTensors state_dict() const;

  /// Optimisers of one kind can take each other's state.
  [[nodiscard]] std::string kind() const {
    return spec_.name + (spec_.momentum != 0 ? " with momentum" : "");
  }

 private:
  struct Slot {
    std::string name;
    at::Tensor parameter;
    NamedTensors state;  ///< Under Python's names.
  };

  OptimizerSpec spec_;
  std::vector<Slot> slots_;
};

}  // namespace jobq::ml
