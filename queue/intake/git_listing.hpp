#pragma once

#include <set>

#include "base/file.hpp"

namespace jobq::intake {

struct GitListing {
  /// The files that git does not ignore.
  std::set<fs::path> kept;
  /// The files in its index, and the folders on the way to them.
  std::set<fs::path> tracked;
  /// Folders that need not be entered. Before 2.32, git misses those inside an untracked folder.
  std::set<fs::path> ignored_folders;
};

/// Asks git about all under the canonical `folder`, short of the repositories nested in it.
/// Where no repository can tell, or the folder itself is ignored, the .gitignore files decide.
/// Those around `upload` then count too, if `folder` is a repository inside it.
/// Throws UsageError if git is missing or fails, since what they name may be secret.
GitListing list_by_git(const fs::path& folder, const fs::path& upload);

}  // namespace jobq::intake
