#include "workers/mirror/path_locks.hpp"

#include <fcntl.h>

#include <thread>

#include "queue/protocol/checksum.hpp"
#include "workers/mirror/transfers.hpp"

namespace jobq::workers {

PathLocks::PathLocks(const fs::path& file) : file_(File::open(file, O_RDWR | O_CREAT)) {}

bool PathLocks::try_take(std::string_view path, Right right, Kind kind) const {
  return try_set(path, right, kind == Kind::shared ? F_RDLCK : F_WRLCK);
}

void PathLocks::release(std::string_view path, Right right) const {
  static_cast<void>(try_set(path, right, F_UNLCK));
}

bool PathLocks::try_set(std::string_view path, Right right, short type) const {
  const std::uint64_t place = protocol::Checksum().add(path).result() >> 4U << 2U;
  struct flock byte{.l_type = type,
                    .l_whence = SEEK_SET,
                    .l_start = static_cast<off_t>(place) + static_cast<off_t>(right),
                    .l_len = 1};
  // These belong to the descriptor, and not to the process, so they also keep threads apart.
  if (::fcntl(file_.descriptor(), F_OFD_SETLK, &byte) == 0) {
    return true;
  }
  if (errno != EAGAIN && errno != EACCES) {
    throw_errno("lock", path);
  }
  return false;
}

void PathLocks::take(std::string_view path, Right right, Kind kind,
                     const std::stop_token& stop) const {
  while (!try_take(path, right, kind)) {
    throw_if_stopped(stop);
    std::this_thread::sleep_for(Millis(10));
  }
}

}  // namespace jobq::workers
