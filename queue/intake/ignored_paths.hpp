#pragma once

#include <set>

#include "base/file.hpp"

namespace jobq::intake {

/// Asks git what it ignores under the canonical `folder`, short of the repositories nested in it.
/// Where no repository can tell, or the folder itself is ignored, the .gitignore files decide.
/// Throws UsageError if git is missing or fails, since what they name may be secret.
std::set<fs::path> ignored_paths(const fs::path& folder);

}  // namespace jobq::intake
