#pragma once

#include "base/file.hpp"

// What counts as a Python project's code, besides what git tracks. Nobody has asked for it to be
// uploaded, and it may go to a stranger's machine.

namespace jobq::intake {

/// Whether the canonical `folder` holds much besides one project: it is `home` or above it, or is
/// shared as /tmp is.
bool holds_more_than_a_project(const fs::path& folder, const fs::path& home);

/// For what lies directly in such a folder: whether it is a module or a package of this user's.
bool is_own_module(const fs::path& path);

/// A Python file, a link to a package, or a folder with Python files that is not hidden, not an
/// environment and not a repository.
bool is_python_code(const fs::path& path, const fs::file_status& status);

}  // namespace jobq::intake
