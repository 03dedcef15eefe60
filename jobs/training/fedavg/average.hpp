#pragma once

#include <filesystem>
#include <string>

#include "jobs/ml/tensor.hpp"

namespace jobq::training {

/// The weighted mean of clients' state dicts, of which it holds one at a time. Sums are in float64,
/// so the same clients in the same order give the same bits. Tensors of integers, such as batch
/// normalisation's counter, take the clients' maximum.
class Average {
 public:
  /// `start` is what the clients were given, on the CPU.
  explicit Average(ml::NamedTensors start);

  /// Returns why the file cannot be used, and then has added nothing; else empty text.
  [[nodiscard]] std::string add(const std::filesystem::path& file, double examples);

  /// In the types of `start`. At least one file must have been added.
  [[nodiscard]] ml::NamedTensors mean() const;

 private:
  ml::NamedTensors start_;
  ml::NamedTensors sums_;
  double examples_ = 0;
};

struct ServerStep {
  double lr = 1;
  double momentum = 0;
};

/// One step of SGD for a parameter, with `start - mean` as its gradient. It updates `velocity`.
at::Tensor step_towards(const at::Tensor& start, const at::Tensor& mean, const at::Tensor& velocity,
                        ServerStep step);

}  // namespace jobq::training
