// Which rows are for training, for validation and for the test. No seed of a run has a say, so all
// runs on the same data are scored on the same rows, and a smaller share is part of a larger one.
#pragma once

#include "jobs/ml/data/dataset.hpp"

namespace jobq::ml {

inline constexpr double default_validation = 0.1;

/// Holds out what the source lacks: a test set, and then validation data. A source that has only a
/// test set is taken for a training set, and its validation set serves as a test set that it lacks.
/// Throws Error.
Dataset with_all_parts(Dataset data, const DataSpec& spec);

/// Takes that share out of `examples`, unless they are only one. Throws Error.
Examples take_validation(Examples& examples, double share);

}  // namespace jobq::ml
