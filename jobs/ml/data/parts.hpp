#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "jobs/ml/data/dataset.hpp"

// For short tasks, which would otherwise spend most of their time on data that they do not use.
// Both throw Error.

namespace jobq::ml {

/// Given the targets of all rows, returns at least one row, in rising order.
using RowChoice = std::function<std::vector<std::int64_t>(const std::vector<float>& targets)>;

/// As load_dataset(), with only some rows of the training set. The test set may be empty.
Dataset load_training_rows(const DataSpec& spec, const RowChoice& choose);

/// As load_dataset(), but the training set may be empty.
Dataset load_test_set(const DataSpec& spec);

}  // namespace jobq::ml
