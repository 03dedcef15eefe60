#pragma once

#include <span>

#include "base/file.hpp"

namespace jobq {

/// Two folders hold different things under one name.
struct Clash {
  /// The index of the later one.
  std::size_t folder = 0;
  fs::path name;
};

/// Makes `target` hold what all of `folders` do, and syncs it. They stay as they are, so it can be
/// done again after a crash; whatever was at `target` is removed first. Files are hard links where
/// the disk has those, and symbolic links are copied, never followed. Small files that are equal do
/// not clash. After a clash or a std::system_error, there is no `target`.
std::optional<Clash> join_folders(std::span<const fs::path> folders, const fs::path& target);

}  // namespace jobq
