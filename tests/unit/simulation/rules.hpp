#pragma once

#include <span>
#include <string_view>

#include "queue/store/database.hpp"

// What must hold of the database, written apart from the code that keeps it so.

namespace jobq::simulation {

/// Adds temporary tables, named sim_*, and triggers that judge each change as it is made, so that
/// nothing hides inside a transaction. They put what they find into sim_breach.
void install_watchers(store::Database& db);

/// Each gives a `fault` for every row that is wrong.
std::span<const std::string_view> rules_of_state();

}  // namespace jobq::simulation
