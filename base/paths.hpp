#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq {

/// Also if they are the same. It does not look at the disk.
bool path_contains(const fs::path& outer, const fs::path& inner);

/// The same, once the links in both are resolved.
bool real_path_contains(const fs::path& outer, const fs::path& inner);

/// As a shell with this PATH would find it. `source_of` says where a candidate lies on the disk.
std::optional<fs::path> find_program(
    const std::string& name, const Environment& environment,
    const std::function<fs::path(const fs::path&)>& source_of = std::identity());

}  // namespace jobq
