#include "clients/cli/remote/folder_identity.hpp"

#include <sys/stat.h>

#include "base/disk_space.hpp"
#include "base/processes.hpp"

namespace jobq::cli {

std::optional<FolderIdentity> FolderIdentity::of(const fs::path& folder) {
  struct stat status{};
  if (::stat((folder / ".").c_str(), &status) != 0) {
    return std::nullopt;
  }
  return FolderIdentity{.path = folder,
                        .boot_id = own_identity().boot_id,
                        .device = status.st_dev,
                        .inode = status.st_ino,
                        .is_on_network = is_network_file_system(folder)};
}

bool FolderIdentity::is_here() const {
  const std::optional<FolderIdentity> ours = of(path);
  if (!ours || ours->inode != inode) {
    return false;
  }
  // Each kernel numbers its devices as it likes, and hosts made from one image have equal inodes
  // on their own disks. Either end may be the file server.
  return is_on_network || ours->is_on_network ||
         (ours->boot_id == boot_id && ours->device == device);
}

}  // namespace jobq::cli
