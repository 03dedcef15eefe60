#pragma once

#include <optional>
#include <string>

#include "queue/model/ids.hpp"
#include "queue/store/database.hpp"

namespace jobq::store {

/// From a row of jq_metric whose first column is `value`.
double metric_value(const Rows& row);

/// Rank 0's value at its highest step, in the latest attempt that has reported it.
std::optional<double> last_value(Database& db, TaskId task, const std::string& name);

}  // namespace jobq::store
