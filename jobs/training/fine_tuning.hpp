// What follows from starting with a ResNet that was trained on something else.
#pragma once

#include <optional>

#include "jobs/training/checkpoint.hpp"
#include "jobs/training/params.hpp"
#include "jobs/training/setup.hpp"

namespace jobq::training {

/// Adds what `start` suggests for the parameters that are not given. Weights from outside jobq
/// have no record, but a ResNet's layers tell its model, and ImageNet's its normalisation.
Params with_defaults_for(const std::optional<Checkpoint>& start, Params params);

/// As setup_of(), but without the classes if a ResNet is to learn those of a folder of images.
Json setup_to_train_from(const std::optional<Checkpoint>& start, const Params& params);

/// If `start` is a ResNet with other classes than the set-up's, loads all of it but the head, and
/// returns true. Otherwise it loads nothing.
bool load_under_new_head(const Checkpoint& start, const Setup& setup);

}  // namespace jobq::training
