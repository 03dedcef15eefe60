#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/file.hpp"

namespace jobq::cli {

/// Tells a shared folder from another host's folder of the same name, without writing to it.
struct FolderIdentity {
  std::string path;
  std::string boot_id;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  bool is_on_network = false;

  /// Nullopt if there is no such folder.
  static std::optional<FolderIdentity> of(const fs::path& folder);

  /// Whether this host has that very folder, at the same path.
  [[nodiscard]] bool is_here() const;
};

}  // namespace jobq::cli
