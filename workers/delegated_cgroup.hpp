#pragma once

#include <optional>

#include "base/file.hpp"

namespace jobq::workers {

/// A unit's cgroup belongs to systemd unless the unit has `Delegate=yes`, even if it can be
/// written.
bool is_delegated(const fs::path& cgroup);

/// If this process has a cgroup v2 subtree to itself with the memory controller, moves the process
/// into a leaf of it and returns the folder in which tasks' cgroups can be made. Call it once,
/// before starting any child.
std::optional<fs::path> take_delegated_cgroup();

}  // namespace jobq::workers
