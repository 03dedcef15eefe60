#pragma once

#include <string>

#include "base/file.hpp"

namespace jobq::workers {

/// setuptools and its like take a second to install a package as a link to its sources. This keeps
/// those few files for tasks with the same code, such as the trials of a sweep.
class KeptBuild {
 public:
  /// Reads `copy`, so make it before the build. `folder` has the builds of one shared environment,
  /// and `options` are whatever else the build depends on.
  KeptBuild(const fs::path& folder, fs::path copy, std::string options);

  /// Puts it into the environment `own`, with links to this copy. False if there is none.
  [[nodiscard]] bool restore(const fs::path& own) const;

  /// Unless the build has changed the copy, or installed more than links, metadata and scripts.
  void keep(const fs::path& own) const;

 private:
  [[nodiscard]] std::string digest() const;

  fs::path copy_;
  std::string options_;
  fs::path file_;
};

}  // namespace jobq::workers
