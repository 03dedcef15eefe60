#include "base/disk_space.hpp"

#include <fcntl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

namespace jobq {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

DiskSpace space_of(const struct statfs& disk) {
  const auto block = static_cast<std::int64_t>(disk.f_bsize);
  const bool out_of_inodes = disk.f_files > 0 && disk.f_ffree == 0;
  if (disk.f_blocks == 0) {
    // Some virtual and FUSE file systems give no figures.
    return {.free = std::numeric_limits<std::int64_t>::max(), .floor = 256 * mebibyte};
  }
  return {.free = out_of_inodes ? 0 : static_cast<std::int64_t>(disk.f_bavail) * block,
          .floor = std::min(256 * mebibyte, static_cast<std::int64_t>(disk.f_blocks) * block / 20)};
}

struct statfs examine(const fs::path& path) {
  struct statfs disk{};
  if (::statfs(path.c_str(), &disk) != 0) {
    throw_errno("examine", path);
  }
  return disk;
}

}  // namespace

DiskSpace disk_space(const fs::path& path) {
  return space_of(examine(path));
}

void keep_reserve(const fs::path& reserve) noexcept {
  struct statfs disk{};
  if (::access(reserve.c_str(), F_OK) == 0 || ::statfs(reserve.parent_path().c_str(), &disk) != 0) {
    return;
  }
  const DiskSpace space = space_of(disk);
  const std::int64_t size = std::min(8 * mebibyte, space.floor);
  if (space.free - size < space.floor) {
    return;
  }
  const File file(::open(reserve.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file && ::posix_fallocate(file.descriptor(), 0, size) != 0) {
    ::unlink(reserve.c_str());
  }
}

bool is_network_file_system(const fs::path& path) {
  constexpr auto magic_numbers = std::to_array<std::uint32_t>({
      0x00006969,  // NFS
      0x0000517B,  // SMB
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00C36400,  // Ceph
      0x5346414F,  // AFS
      0x01021997,  // 9P
      0x65735546,  // FUSE: sshfs, GlusterFS and object stores
  });
  return std::ranges::count(magic_numbers, static_cast<std::uint32_t>(examine(path).f_type)) > 0;
}

}  // namespace jobq
