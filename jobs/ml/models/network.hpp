#pragma once

#include <memory>

#include <torch/nn/module.h>

#include "jobs/ml/models/model.hpp"

namespace jobq::ml {

/// A built-in model.
struct Network : torch::nn::Module {
  virtual at::Tensor forward(at::Tensor x) = 0;
  /// As in Model.
  virtual at::Tensor features(at::Tensor x) { return x; }
};

}  // namespace jobq::ml
