#pragma once

#include <optional>

#include "base/file.hpp"
#include "queue/model/task_spec.hpp"

namespace jobq::storage {

/// The nearest folder, from the absolute `folder` upwards, that holds a `.git`.
std::optional<fs::path> repository_root(fs::path folder);

/// The commit checked out at `folder`, and whether a tracked file differs from it. Nullopt outside
/// a repository, before its first commit, and if git is missing, fails or takes over five seconds.
std::optional<GitState> git_state(const fs::path& folder);

}  // namespace jobq::storage
