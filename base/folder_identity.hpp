#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/file.hpp"

namespace jobq {

/// Tells a shared folder from another host's folder of the same name, without writing to it.
struct FolderIdentity {
  std::string path;
  std::string boot_id;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  bool is_on_network = false;
  /// Its ctime, which no copy keeps.
  std::int64_t changed_ns = 0;

  /// Nullopt if nothing is there. A file will do too.
  static std::optional<FolderIdentity> of(const fs::path& folder);

  /// Whether this host has that very folder, at the same path.
  [[nodiscard]] bool is_here() const;
  /// The same, and it has not changed since. The roots of two file servers may have equal inodes,
  /// which only this tells apart.
  [[nodiscard]] bool is_surely_here() const;
};

}  // namespace jobq
