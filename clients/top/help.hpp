#pragma once

#include <vector>

#include "clients/top/layout.hpp"
#include "clients/top/page.hpp"

namespace jobq::top {

std::vector<Line> help_lines();

/// The keys that matter most just now, as many as fit.
Bar key_hints(Focus focus, bool is_zoomed, int width);

}  // namespace jobq::top
