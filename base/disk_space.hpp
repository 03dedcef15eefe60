#pragma once

#include <cstdint>

#include "base/file.hpp"

namespace jobq {

struct DiskSpace {
  std::int64_t free = 0;
  /// Below this, workers take no new task: 256 MiB, or a twentieth of a small file system.
  std::int64_t floor = 0;

  [[nodiscard]] bool is_low() const { return free < floor; }
  /// A write may be refused while the last few blocks are still counted as free.
  [[nodiscard]] bool is_full() const { return is_low() && free < (4 << 20); }
};

/// Of the file system that holds `path`. Running out of inodes counts as having no space.
DiskSpace disk_space(const fs::path& path);

/// Sets aside room that can be given up to read and prune a queue on a full disk. Does nothing if
/// it is already there, or if space is low.
void keep_reserve(const fs::path& reserve) noexcept;

/// NFS, SMB, Lustre and the like, on which SQLite's WAL is safe for one host only.
bool is_network_file_system(const fs::path& path);

}  // namespace jobq
