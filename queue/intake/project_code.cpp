#include "queue/intake/project_code.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <queue>
#include <string_view>

#include "base/paths.hpp"

namespace jobq::intake {
namespace {

bool has(const fs::path& folder, std::string_view name) {
  std::error_code unreadable;
  return fs::exists(folder / name, unreadable);
}

bool is_hidden(const fs::path& path) {
  return path.filename().native().starts_with('.');
}

bool may_hold_own_code(const fs::path& folder) {
  constexpr auto marks = std::to_array<std::string_view>({".git", "pyvenv.cfg", "conda-meta"});
  return !is_hidden(folder) && folder.filename() != "site-packages" &&
         std::ranges::none_of(marks, [&](std::string_view mark) { return has(folder, mark); });
}

/// What uv reads to build the environment of a project, or of a member of a workspace.
bool describes_project(const fs::path& path) {
  constexpr auto names = std::to_array<std::string_view>(
      {"pyproject.toml", "uv.lock", "uv.toml", ".python-version", "setup.cfg"});
  const std::string stem = path.stem();
  return (std::ranges::count(names, path.filename().native()) > 0 || stem == "README" ||
          stem == "LICENSE") &&
         has(path.parent_path(), "pyproject.toml");
}

/// It looks at the nearest names only, so that a data set of any size is passed over quickly.
bool holds_python(const fs::path& top) {
  int names_left = 10'000;
  for (std::queue<fs::path> folders({top}); !folders.empty(); folders.pop()) {
    if (!may_hold_own_code(folders.front())) {
      continue;
    }
    if (has(folders.front(), "__init__.py")) {
      return true;
    }
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folders.front(), unreadable)) {
      if (entry.path().extension() == ".py") {
        return true;
      }
      if (--names_left == 0) {
        return false;
      }
      if (!entry.is_symlink(unreadable) && entry.is_directory(unreadable)) {
        folders.push(entry.path());
      }
    }
  }
  return false;
}

}  // namespace

bool holds_more_than_a_project(const fs::path& folder, const fs::path& home) {
  return real_path_contains(folder, home) ||
         (fs::status(folder).permissions() & fs::perms::sticky_bit) != fs::perms::none;
}

bool is_own_module(const fs::path& path) {
  struct stat status{};
  return (path.extension() == ".py" || has(path, "__init__.py")) &&
         ::lstat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

bool is_python_code(const fs::path& path, const fs::file_status& status) {
  if (fs::is_directory(status)) {
    return holds_python(path);
  }
  return describes_project(path) ||
         (!is_hidden(path) &&
          (path.extension() == ".py" || (fs::is_symlink(status) && has(path, "__init__.py"))));
}

}  // namespace jobq::intake
