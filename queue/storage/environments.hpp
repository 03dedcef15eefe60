#pragma once

#include <chrono>

#include "base/clock.hpp"
#include "base/file.hpp"

// The Python environments that tasks share, and uv's cache for them. Each is a folder, and can be
// made again.

namespace jobq::storage {

inline constexpr const char* environments_folder = "environments";
/// How long one is kept unused.
inline constexpr Millis environment_lifetime = std::chrono::days(7);

/// Makes the folder if it is missing, and marks it as used now. It stays while the file is open.
File hold_environment(const fs::path& folder);

/// Unless it is held.
void remove_environment(const fs::path& folder);

/// All in `environments` that are not held, and were last used at least that long ago.
void remove_environments(const fs::path& environments, Millis unused_for);

}  // namespace jobq::storage
