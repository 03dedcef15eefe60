#pragma once

#include <vector>

#include "jobs/ml/data/dataset.hpp"
#include "jobs/ml/tensor.hpp"

namespace jobq::ml {

/// Gives a table's columns mean 0 and deviation 1 for training, and converts a model's weights
/// between those units and the table's own. So whoever loads the weights needs no scaling.
/// The models are linear, mlp and 2nn, whose first and last layers can absorb it.
class Standardizer {
 public:
  struct Scale {
    double mean = 0;
    double deviation = 1;  ///< Also 1 for a column that never varies.
  };

  /// Measures the training set's inputs, which are `values`, and its targets unless they are
  /// classes. Categories stay 0 or 1, since a rare one would become huge.
  Standardizer(const Dataset& table, bool with_targets);

  /// From what state_dict() gave.
  explicit Standardizer(const NamedTensors& state);
  [[nodiscard]] NamedTensors state_dict() const;

  /// Whether a column is so far from those units that training on it would crawl or diverge.
  [[nodiscard]] bool is_needed() const;

  /// Throws Error if it has another number of inputs.
  void apply(Dataset& table) const;

  /// What turns a loss in standard units into one in the table's.
  [[nodiscard]] double loss_factor() const { return target_.deviation * target_.deviation; }

  /// Each returns a state dict that computes the same function in the other units.
  [[nodiscard]] NamedTensors to_table_units(NamedTensors weights) const;
  [[nodiscard]] NamedTensors to_standard_units(NamedTensors weights) const;

 private:
  std::vector<Scale> inputs_;
  Scale target_;
};

}  // namespace jobq::ml
