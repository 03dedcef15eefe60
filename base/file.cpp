#include "base/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace jobq {

void throw_errno(std::string_view action, const fs::path& path) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(),
                          "cannot " + std::string(action) + " '" + path.string() + "'");
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

File File::open(const fs::path& path, int flags, mode_t mode) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) {
    throw_errno("open", path);
  }
  return File(descriptor, path);
}

File File::open_if_exists(const fs::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC);
  if (descriptor < 0 && errno != ENOENT) {
    throw_errno("open", path);
  }
  return File(descriptor, path);
}

std::int64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) {
    throw_errno("examine", path_);
  }
  return status.st_size;
}

std::string File::read_at(std::int64_t offset, std::size_t limit) const {
  const auto available = static_cast<std::size_t>(std::max<std::int64_t>(size() - offset, 0));
  std::string bytes(std::min(limit, available), '\0');
  const ssize_t count =
      TEMP_FAILURE_RETRY(::pread(descriptor_, bytes.data(), bytes.size(), offset));
  if (count < 0) {
    throw_errno("read", path_);
  }
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

std::string File::read_rest() const {
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (const ssize_t count =
             TEMP_FAILURE_RETRY(::read(descriptor_, buffer.data(), buffer.size()))) {
    if (count < 0) {
      throw_errno("read", path_);
    }
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) {
      throw_errno("write", path_);
    }
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

bool File::try_lock(int kind) const {
  if (::flock(descriptor_, kind | LOCK_NB) == 0) {
    return true;
  }
  if (errno != EWOULDBLOCK) {
    throw_errno("lock", path_);
  }
  return false;
}

void File::sync() const {
  // EINVAL: this file system has nothing to sync, or cannot sync folders.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) {
    throw_errno("sync", path_);
  }
}

std::optional<std::string> read_file(const fs::path& path) {
  const File file = File::open_if_exists(path, O_RDONLY);
  return file ? std::optional(file.read_rest()) : std::nullopt;
}

void write_file(const fs::path& path, std::string_view bytes) {
  File file = File::open(path, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(bytes);
  if (::close(file.release()) != 0) {  // NFS may report a full disk only now.
    throw_errno("write", path);
  }
}

void replace_file(const fs::path& path, std::string_view bytes) {
  const fs::path aside = path.string() + "." + random_name();
  try {
    const File file = File::open(aside, O_WRONLY | O_CREAT | O_EXCL);
    file.write(bytes);
    file.sync();
    fs::rename(aside, path);
  } catch (...) {
    remove_tree(aside);
    throw;
  }
  sync_path(fs::absolute(path).parent_path());
}

void sync_path(const fs::path& path) {
  File::open(path, O_RDONLY).sync();
}

void sync_tree(const fs::path& folder) {
  // Past this, syncing the whole file system at once is quicker than one file at a time.
  int files_left = 200;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (--files_left == 0) {
        break;
      }
      if (!entry.is_symlink() && (entry.is_regular_file() || entry.is_directory())) {
        sync_path(entry.path());
      }
    }
  } catch (const std::system_error& error) {
    // A file can vanish while another rank of the task is still at work in the folder.
    if (error.code() != std::errc::permission_denied &&
        error.code() != std::errc::no_such_file_or_directory) {
      throw;
    }
    files_left = 0;
  }
  const File top = File::open(folder, O_RDONLY);
  if (files_left == 0 && ::syncfs(top.descriptor()) != 0) {
    throw_errno("sync", folder);
  }
  top.sync();
}

void copy_tree(const fs::path& from, const fs::path& to) {
  const fs::path aside = to.string() + ".part";
  remove_tree(aside);
  try {
    fs::copy(from, aside, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    sync_tree(aside);
    fs::rename(aside, to);
  } catch (...) {
    remove_tree(aside);
    throw;
  }
  sync_path(to.parent_path());
}

void create_folders_durably(const fs::path& folder, mode_t mode) {
  if (fs::is_directory(folder)) {
    return;
  }
  const fs::path parent = fs::absolute(folder).parent_path();
  create_folders_durably(parent, mode);
  if (::mkdir(folder.c_str(), mode) != 0 && (errno != EEXIST || !fs::is_directory(folder))) {
    throw_errno("create the folder", folder);
  }
  sync_path(parent);
}

bool remove_tree(const fs::path& path) noexcept {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) {
    return true;
  }
  std::error_code ignored;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    if (fs::is_directory(entry->symlink_status(ignored))) {
      fs::permissions(entry->path(), fs::perms::owner_all, fs::perm_options::add, ignored);
    }
  }
  fs::remove_all(path, error);
  return !error;
}

std::string random_name() {
  std::array<unsigned char, 16> noise{};
  if (::getentropy(noise.data(), noise.size()) != 0) {
    throw_errno("read", "random bytes");
  }
  constexpr std::string_view digits = "0123456789abcdef";
  std::string name;
  for (const unsigned char byte : noise) {
    name += digits[byte % digits.size()];
  }
  return name;
}

}  // namespace jobq
