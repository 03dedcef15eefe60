// A table's encoding as the parameters 'categories' and 'fill', which a checkpoint records.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "jobs/ml/data/dataset.hpp"
#include "jobs/training/params.hpp"

namespace jobq::training {

/// Each throws Misuse.
std::optional<ml::Categories> categories_in(const Params& params);
std::map<std::string, float> fill_in(const Params& params);

/// None unless the data is a table.
task::Fields encoding_params(const ml::Dataset& data);

}  // namespace jobq::training
