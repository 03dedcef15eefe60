#pragma once

#include "jobs/ml/data/dataset.hpp"

namespace jobq::ml {

/// A CSV file, split into its parts, and then encoded by what the training rows hold. Throws Error.
Dataset load_table(const DataSpec& spec);

}  // namespace jobq::ml
