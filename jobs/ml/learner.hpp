#pragma once

#include <cstdint>
#include <memory>

#include "jobs/ml/data/examples.hpp"
#include "jobs/ml/data/objective.hpp"
#include "jobs/ml/models/model.hpp"
#include "jobs/ml/preprocessing.hpp"
#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// Sums over examples, so that batches and shards of any size add up exactly.
struct Tally {
  double loss = 0;
  std::int64_t correct = 0;  ///< Stays 0 under squared error.
  std::int64_t examples = 0;
};

/// A model with all that it takes to run it on examples.
struct Learner {
  std::unique_ptr<Model> model;  ///< Already on `device`.
  Objective objective;
  Preprocessing preprocessing;
  at::Device device;
  bool amp = false;        ///< Runs the model in bfloat16 where LibTorch's autocast does.
  double loss_factor = 1;  ///< Scales the losses that it gives, but not the gradients.

  /// Adds the gradients of the batch's mean loss to the parameters, and returns that loss. It is a
  /// double on the device, since reading it makes the host wait for a GPU.
  [[nodiscard]] at::Tensor backpropagate(const Examples& batch) const;

  /// Adds the batch to `tally`, with dropout off and no gradients. Returns the model's outputs:
  /// [batch, classes] under cross-entropy, and else [batch].
  at::Tensor score(const Examples& batch, Tally& tally) const;
};

}  // namespace jobq::ml
