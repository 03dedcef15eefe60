#include "workers/host/gpu_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <string>

namespace jobq::workers {
namespace {

// O_NONBLOCK, or a named pipe in the file's place would block the worker.
constexpr int read_safely = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

void create_shared_folder(const fs::path& folder) {
  if (fs::create_directories(folder)) {
    const File made = File::open(folder, read_safely | O_DIRECTORY);
    ::fchmod(made.descriptor(), S_ISVTX | 0777);
  }
}

File open_lock_file(const fs::path& path) {
  // In a sticky folder, O_CREAT is refused on a file that another user has made.
  if (File existing = File::open_if_exists(path, read_safely)) {
    return existing;
  }
  create_shared_folder(path.parent_path());
  if (File made(::open(path.c_str(), read_safely | O_CREAT | O_EXCL, 0444), path); made) {
    ::fchmod(made.descriptor(), 0444);  // Whatever the umask.
    return made;
  }
  if (errno != EEXIST) {
    throw_errno("create", path);
  }
  return File::open(path, read_safely);
}

/// A closed File if another process has the lock. The file is opened anew each time, in case the
/// folder has been cleaned.
File try_lock(const fs::path& path) {
  File file = open_lock_file(path);
  return file.try_lock(LOCK_EX) ? std::move(file) : File();
}

/// Closing is not enough while a child between fork and exec has a copy of the descriptor.
void unlock(File& file) {
  ::flock(file.descriptor(), LOCK_UN);
  file = File();
}

}  // namespace

fs::path gpu_lock_folder(const Environment& environment) {
  const std::string chosen = value_of(environment, "JQ_LOCK_DIR");
  return chosen.empty() ? fs::path("/tmp/jobq-gpu-locks") : fs::absolute(chosen);
}

GpuLock::GpuLock(const fs::path& folder, std::string_view device) {
  std::string name(device);
  std::ranges::replace(name, '/', '_');
  owner_path_ = folder / (name + ".owner");
  use_path_ = folder / (name + ".use");
}

bool GpuLock::try_own() {
  if (!owner_) {
    owner_ = try_lock(owner_path_);
  }
  if (!folder_) {
    // systemd-tmpfiles removes old files from /tmp, but spares a folder that is locked.
    folder_ = File::open(owner_path_.parent_path(), O_RDONLY | O_DIRECTORY);
    ::flock(folder_.descriptor(), LOCK_SH | LOCK_NB);
  }
  return is_owned();
}

void GpuLock::release() {
  if (owner_) {
    unlock(owner_);
  }
}

bool GpuLock::is_in_use() const {
  File probe = try_lock(use_path_);
  if (!probe) {
    return true;
  }
  unlock(probe);
  return false;
}

}  // namespace jobq::workers
