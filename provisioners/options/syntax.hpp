#pragma once

#include <vector>

#include "base/command_line/syntax.hpp"

namespace jobq::provisioners {

/// Of "pool add", "pool list" and so on. jq has them for help and completion, and jq-pool to act.
/// It is all that jq takes from provisioners/.
std::vector<Syntax> pool_syntaxes();

}  // namespace jobq::provisioners
