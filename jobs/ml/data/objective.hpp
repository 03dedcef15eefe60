#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "jobs/ml/data/dataset.hpp"

namespace jobq::ml {

enum class Loss { cross_entropy, mse, bce };
inline constexpr std::array<std::string_view, 3> loss_names = {"cross_entropy", "mse", "bce"};

constexpr std::string_view name_of(Loss loss) {
  return loss_names.at(static_cast<std::size_t>(loss));
}

inline constexpr std::int64_t max_classes = 100'000;

/// What a model is to predict.
struct Objective {
  Loss loss;
  std::int64_t outputs;  ///< One for each class under cross-entropy; otherwise 1.
};

/// Fills in what is not given from the targets: they are classes if they are names, IDX labels, or
/// a run of whole numbers from 0 or 1 that repeat. Throws Error if they do not suit the loss.
Objective choose_objective(const Dataset& data, std::optional<Loss> loss,
                           std::optional<std::int64_t> classes);

}  // namespace jobq::ml
