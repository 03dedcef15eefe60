#include "queue/storage/environments.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <system_error>
#include <vector>

namespace jobq::storage {
namespace {

/// A file and not the folder, since NFS locks only what is open for writing. It is closed if the
/// folder has gone.
File open_use_lock(const fs::path& folder) {
  return File(::open((folder / "in-use").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), folder);
}

/// A remover may have taken the folder away since the lock was opened.
bool is_still_use_lock(const File& lock, const fs::path& folder) {
  std::error_code gone;
  return fs::equivalent("/proc/self/fd/" + std::to_string(lock.descriptor()), folder / "in-use",
                        gone);
}

}  // namespace

File hold_environment(const fs::path& folder) {
  while (true) {
    fs::create_directories(folder);
    File lock = open_use_lock(folder);
    if (lock ? ::flock(lock.descriptor(), LOCK_SH) != 0 : errno != ENOENT) {
      throw_errno("lock", folder);
    }
    if (is_still_use_lock(lock, folder)) {
      fs::last_write_time(folder, fs::file_time_type::clock::now());
      return lock;
    }
  }
}

void remove_environment(const fs::path& folder) {
  File lock = open_use_lock(folder);
  if (!lock || ::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0 ||
      !is_still_use_lock(lock, folder)) {
    return;
  }
  // Aside first: half of it under its own name would pass for the whole.
  const fs::path aside = folder.parent_path() / ("removed-" + random_name());
  std::error_code refused;
  fs::rename(folder, aside, refused);
  lock = File();
  remove_tree(aside);
}

void remove_environments(const fs::path& environments, Millis unused_for) {
  std::error_code absent;
  const std::vector<fs::path> folders(fs::directory_iterator(environments, absent), {});
  for (const fs::path& folder : folders) {
    if (fs::last_write_time(folder, absent) <= fs::file_time_type::clock::now() - unused_for) {
      remove_environment(folder);
    }
  }
}

}  // namespace jobq::storage
