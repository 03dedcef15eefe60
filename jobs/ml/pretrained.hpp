// Starting from a ResNet that has learnt other classes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "jobs/ml/data/batches.hpp"
#include "jobs/ml/learner.hpp"

namespace jobq::ml {

/// What the names of a ResNet's last layer start with.
inline constexpr const char* head_prefix = "fc.";

struct SavedResNet {
  std::string model;
  std::int64_t classes = 0;  ///< 0 if it was saved without its head.
};

/// Nothing unless the file has the layers of a built-in ResNet. Throws Error.
std::optional<SavedResNet> recognize_resnet(const std::filesystem::path& weights);

/// Fits a ResNet's head to what its other layers see in the batches, by logistic regression, and
/// gives batch normalisation their statistics. A random head takes hundreds of steps to get there,
/// more than a small set has, and its gradients meanwhile spoil what the other layers knew.
void fit_head(const Learner& learner, Batches batches);

}  // namespace jobq::ml
