#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::cli {

/// Every program called `jq`, in the order in which a shell would try them.
std::vector<fs::path> jq_programs_on_path(const Environment& environment);

/// Becomes the next `jq` on PATH, called with `words`. Returns only if there is none.
void pass_on_to_next_jq(std::span<const std::string> words);

}  // namespace jobq::cli
