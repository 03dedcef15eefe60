#pragma once

#include <string>
#include <vector>

#include "clients/top/page.hpp"

namespace jobq::top {

/// Each line of the screen, with the escape sequences of its style.
std::vector<std::string> draw(const Page& page, Size size, bool has_colour);

}  // namespace jobq::top
