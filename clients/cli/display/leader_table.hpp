#pragma once

#include <string>

#include "base/terminal/console.hpp"
#include "clients/display/sweeps.hpp"

namespace jobq::cli {

/// A sweep's best trials with their parameters, indented. Empty until one has succeeded.
std::string leader_table(const display::Standing& standing, const Screen& screen);

}  // namespace jobq::cli
