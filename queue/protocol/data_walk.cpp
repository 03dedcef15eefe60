#include "queue/protocol/data_walk.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <ratio>
#include <string_view>

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"

namespace jobq::protocol {
namespace {

TreeEntry link_between(std::string path, const fs::path& target) {
  std::string relative = target.lexically_relative(fs::path(path).parent_path());
  return {.path = std::move(path), .kind = EntryKind::link, .link_target = std::move(relative)};
}

}  // namespace

std::set<Inode> inodes_of_queue(const storage::QueuePaths& queue, const storage::Storage& storage) {
  const std::string database = queue.database();
  std::set<Inode> inodes;
  for (const std::string& path : {database, database + "-wal", database + "-shm",
                                  queue.local().string(), storage.folder().string()}) {
    if (struct stat status{}; ::stat(path.c_str(), &status) == 0) {
      inodes.emplace(status.st_dev, status.st_ino);
    }
  }
  return inodes;
}

std::string top_name(const fs::path& source) {
  const std::string name = source.filename();
  return stays_below(name) ? name : "data";
}

std::string path_in_source(const fs::path& source, const std::string& entry_path) {
  return source.native() + entry_path.substr(std::min(entry_path.find('/'), entry_path.size()));
}

std::int64_t modified_ns(const struct stat& status) {
  return (status.st_mtim.tv_sec * std::nano::den) + status.st_mtim.tv_nsec;
}

DataWalk::DataWalk(fs::path source, std::set<Inode> left_out)
    : source_(std::move(source)), left_out_(std::move(left_out)) {
  std::error_code missing;
  real_source_ = fs::canonical(source_, missing);
}

std::optional<TreeEntry> DataWalk::next() {
  if (!std::exchange(has_begun_, true)) {
    return visit(AT_FDCWD, real_source_.c_str(), top_name(source_));
  }
  while (!levels_.empty()) {
    const Level& level = levels_.back();
    errno = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
    const dirent* found = ::readdir(level.folder.get());
    if (found == nullptr) {
      if (errno != 0) {
        static_cast<void>(gone_or_throw(level.path));
      }
      levels_.pop_back();
      continue;
    }
    const char* name = &found->d_name[0];
    // The last is at the top of a disk, and only root may read it.
    if (const std::string_view text = name; text == "." || text == ".." || text == "lost+found") {
      continue;
    }
    if (auto entry = visit(::dirfd(level.folder.get()), name, level.path + "/" + name)) {
      return entry;
    }
  }
  return std::nullopt;
}

std::optional<TreeEntry> DataWalk::visit(int folder, const char* name, std::string path) {
  struct stat status{};
  if (::fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return gone_or_throw(path);
  }
  return S_ISLNK(status.st_mode) ? follow(folder, name, std::move(path))
                                 : enter(folder, name, std::move(path), status);
}

std::optional<TreeEntry> DataWalk::follow(int folder, const char* name, std::string path) {
  const fs::path link = path_in_source(real_source_, path);
  std::error_code dangling;
  const fs::path target = fs::canonical(link, dangling);
  if (dangling) {
    std::string written = fs::read_symlink(link, dangling);
    if (dangling) {
      return std::nullopt;
    }
    return TreeEntry{
        .path = std::move(path), .kind = EntryKind::link, .link_target = std::move(written)};
  }
  if (path_contains(real_source_, target)) {
    const std::string rest = target.native().substr(real_source_.native().size());
    return link_between(std::move(path), top_name(source_) + rest);
  }
  if (path_contains(target, real_source_)) {
    return std::nullopt;
  }
  struct stat status{};
  if (::fstatat(folder, name, &status, 0) != 0) {
    return gone_or_throw(path);
  }
  return enter(folder, name, std::move(path), status);
}

std::optional<TreeEntry> DataWalk::enter(int folder, const char* name, std::string path,
                                         const struct stat& status) {
  const Inode inode{status.st_dev, status.st_ino};
  if (left_out_.contains(inode) || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) {
    return std::nullopt;
  }
  if (S_ISREG(status.st_mode)) {
    return TreeEntry{.path = std::move(path),
                     .mode = (status.st_mode & S_IXUSR) != 0 ? 0555 : 0444,
                     .size = status.st_size,
                     .modified_ns = modified_ns(status)};
  }
  if (const auto above = std::ranges::find(levels_, inode, &Level::inode); above != levels_.end()) {
    return link_between(std::move(path), above->path);
  }
  File opened(::openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::unique_ptr<DIR, Close> stream(opened ? ::fdopendir(opened.descriptor()) : nullptr);
  if (!stream) {
    return gone_or_throw(path);
  }
  static_cast<void>(opened.release());
  levels_.push_back({.folder = std::move(stream), .path = path, .inode = inode});
  return TreeEntry{.path = std::move(path), .kind = EntryKind::folder};
}

std::nullopt_t DataWalk::gone_or_throw(const std::string& path) const {
  if (const int error = errno; error != ENOENT && error != ENOTDIR) {
    throw UserError("cannot read " + quote(path_in_source(source_, path)) + ": " +
                    std::generic_category().message(error));
  }
  return std::nullopt;
}

}  // namespace jobq::protocol
