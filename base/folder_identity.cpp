#include "base/folder_identity.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <ratio>

#include "base/disk_space.hpp"
#include "base/processes.hpp"

namespace jobq {
namespace {

bool is_on_one_device(const FolderIdentity& one, const FolderIdentity& other) {
  return one.boot_id == other.boot_id && one.device == other.device;
}

// Each kernel numbers its devices as it likes, and hosts made from one image have equal inodes on
// their own disks. Either end may be the file server.
bool may_be_one_folder(const FolderIdentity& one, const FolderIdentity& other) {
  return one.inode == other.inode &&
         (one.is_on_network || other.is_on_network || is_on_one_device(one, other));
}

}  // namespace

std::optional<FolderIdentity> FolderIdentity::of(const fs::path& folder) {
  // Opening a folder makes NFS renew what it has cached of it.
  const File renewed(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return FolderIdentity{
      .path = folder,
      .boot_id = own_identity().boot_id,
      .device = status.st_dev,
      .inode = status.st_ino,
      .is_on_network = is_network_file_system(folder),
      .changed_ns = (status.st_ctim.tv_sec * std::nano::den) + status.st_ctim.tv_nsec};
}

bool FolderIdentity::is_here() const {
  const std::optional<FolderIdentity> ours = of(path);
  return ours && may_be_one_folder(*this, *ours);
}

bool FolderIdentity::is_surely_here() const {
  const std::optional<FolderIdentity> ours = of(path);
  return ours && may_be_one_folder(*this, *ours) &&
         (is_on_one_device(*this, *ours) || ours->changed_ns == changed_ns);
}

}  // namespace jobq
