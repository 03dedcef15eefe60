#include "queue/storage/pool_files.hpp"

#include <fcntl.h>

#include <cerrno>

namespace jobq::storage {
namespace {

fs::path reconciler_lock(const QueuePaths& queue) {
  return queue.local() / "locks" / "reconciler";
}

std::optional<File> try_lock(const fs::path& path) {
  fs::create_directories(path.parent_path());
  File file = File::open(path, O_RDWR | O_CREAT);
  const struct flock whole{.l_type = F_WRLCK};
  if (::fcntl(file.descriptor(), F_OFD_SETLK, &whole) == 0) {
    return file;
  }
  if (errno != EAGAIN && errno != EACCES) {
    throw_errno("lock", path);
  }
  return std::nullopt;
}

}  // namespace

fs::path pool_folder(const QueuePaths& queue, const std::string& pool) {
  return queue.local() / "pools" / pool;
}

std::optional<File> try_lock_reconciler(const QueuePaths& queue) {
  return try_lock(reconciler_lock(queue));
}

std::optional<File> try_lock_pool(const QueuePaths& queue, const std::string& pool) {
  return try_lock(queue.local() / "locks" / ("pool-" + pool));
}

bool is_reconciler_running(const QueuePaths& queue) {
  const File file = File::open_if_exists(reconciler_lock(queue), O_RDONLY);
  struct flock whole{.l_type = F_RDLCK};
  return file && ::fcntl(file.descriptor(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

}  // namespace jobq::storage
