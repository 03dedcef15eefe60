#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace jobq {

/// Bytes that take the place of as many in a file.
struct Patch {
  std::int64_t offset = 0;
  std::string bytes;
};

/// What the loader reads in a program or library.
struct Linkage {
  /// The loader's own path; empty for most libraries.
  std::string loader;
  /// As they are written: most are bare names, and some are absolute.
  std::vector<std::string> needed;
  /// These make it find all its libraries in ../lib, and look in no folder of this host's.
  std::vector<Patch> relocation;
  /// What follows holds only symbols and debugging information. Zero if it is not ELF.
  std::int64_t loaded_size = 0;
};

/// Empty for a file that is not 64-bit ELF. Throws UserError if it is cut short.
Linkage read_linkage(const File& file, const fs::path& path);

/// For a file that is cut at its `loaded_size`: takes the table of sections out of its header.
std::vector<Patch> without_sections();

}  // namespace jobq
