#pragma once

#include <optional>
#include <vector>

#include "jobs/ml/kernels/perceptron.hpp"
#include "jobs/training/setup.hpp"

namespace jobq::training {

/// A set-up's model, run without LibTorch. For a small one at a small batch, dispatch and autograd
/// take several times as long as the arithmetic.
class SmallNetwork {
 public:
  /// If it is `2nn`, or an `mlp` of about that size without dropout, that classifies in float32 on
  /// one thread. It starts from the model's present weights.
  static std::optional<SmallNetwork> of(const Setup& setup);

  /// A step of SGD without momentum or weight decay. Returns the rows' mean loss.
  double descend(const ml::Examples& examples, ml::Rows rows, double lr);

  /// Gives the model the weights that the steps have led to.
  void write_back() { perceptron_.write_back(); }

  ml::Tally score(const ml::Examples& examples);

 private:
  SmallNetwork(const std::vector<ml::kernels::Perceptron::Parameters>& layers,
               ml::Preprocessing preprocessing);

  void gather(const ml::Examples& examples, ml::Rows rows);

  ml::kernels::Perceptron perceptron_;
  ml::Preprocessing preprocessing_;
  std::vector<float> inputs_;
  std::vector<float> classes_;
};

}  // namespace jobq::training
