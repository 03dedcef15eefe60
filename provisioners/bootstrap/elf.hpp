#pragma once

#include <string>
#include <vector>

#include "base/file.hpp"

namespace jobq::provisioners {

/// What the loader reads in a program or library.
struct Linkage {
  /// The loader's own path; empty for most libraries.
  std::string loader;
  /// As they are written: most are bare names, and some are absolute.
  std::vector<std::string> needed;
};

/// Empty for a file that is not ELF. Throws UserError if it is cut short.
Linkage read_linkage(const fs::path& path);

}  // namespace jobq::provisioners
