// What evaluate says about single examples and classes, as text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jobs/ml/data/dataset.hpp"
#include "jobs/ml/data/objective.hpp"

namespace jobq::training {

struct Prediction {
  float value = 0;        ///< A number, or the index of a class.
  float probability = 0;  ///< Of that class.
};

/// A CSV table with a line for each example of `data.test` and of `data.unlabelled`, in the order
/// of their source.
std::string predictions_csv(const ml::Dataset& data, ml::Loss loss,
                            const std::vector<Prediction>& of_test,
                            const std::vector<Prediction>& of_unlabelled);

/// How often each class of the test set, a row, was taken for each class, a column.
class ConfusionMatrix {
 public:
  /// Nothing under mse, or if there are too many classes for a table.
  static std::optional<ConfusionMatrix> of(const ml::Dataset& data, ml::Objective objective,
                                           const std::vector<Prediction>& of_test);

  [[nodiscard]] std::string csv() const;

  /// Aligned for a log; none if they would be too wide to read.
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  std::vector<std::string> names_;
  std::vector<std::vector<std::int64_t>> counts_;
};

}  // namespace jobq::training
