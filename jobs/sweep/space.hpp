#pragma once

#include <vector>

#include "base/json_value.hpp"
#include "jobs/sweep/dimension.hpp"

namespace jobq::sweep {

using Space = std::vector<Dimension>;

/// One coordinate for each dimension of a space.
using Point = std::vector<double>;

/// Reads an object such as {"lr": "log(1e-4,1)", "opt": ["adam", "sgd"]}. Throws UsageError.
Space read_space(const JsonValue& object);

/// Infinity if a dimension is continuous.
double count_points(const Space& space);

/// The parameters at `point`, as an object.
JsonValue params_at(const Space& space, const Point& point);

}  // namespace jobq::sweep
