#include "jobs/ml/data/unpacked_cache.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <system_error>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "base/user_folders.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/formats/gzip.hpp"

namespace jobq::ml {
namespace {

/// Workers take no tasks when their disk is nearly full.
constexpr std::uintmax_t room_to_leave = std::uintmax_t{1} << 30U;

/// Zeros if there is no such file.
struct stat status_of(const fs::path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  return status;
}

/// The time is that of the inode's last change, which `cp -p` and `touch` cannot set back.
std::string version_of(const struct stat& source) {
  return concat('\n', source.st_dev, ' ', source.st_ino, ' ', source.st_size, ' ',
                source.st_ctim.tv_sec, ' ', source.st_ctim.tv_nsec, ' ');
}

/// A copy ends in this, so that one of another source, or one that was cut off, is not taken.
std::string trailer(const std::string& version, std::size_t size) {
  const std::string digits = std::to_string(size);
  return version + std::string(20 - digits.size(), '0') + digits;
}

/// Elsewhere, another host could take a copy away from under a task that has it mapped.
bool is_on_local_disk(const fs::path& folder) {
  constexpr std::uint32_t xfs = 0x58465342;
  constexpr std::uint32_t zfs = 0x2FC12FC1;
  constexpr auto local =
      std::to_array<std::uint32_t>({EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                    OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC, xfs, zfs});
  struct statfs disk{};
  return ::statfs(folder.c_str(), &disk) == 0 &&
         std::ranges::count(local, static_cast<std::uint32_t>(disk.f_type)) > 0;
}

std::optional<SharedBytes> map_copy(const fs::path& copy, const std::string& version) {
  const File file(::open(copy.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    return std::nullopt;
  }
  const auto size = static_cast<std::size_t>(file.size());
  const std::size_t trailer_size = trailer(version, 0).size();
  void* const start = size < trailer_size
                          ? MAP_FAILED
                          : ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (start == MAP_FAILED) {
    return std::nullopt;
  }
  const std::shared_ptr<void> mapping(start, [size](void* mapped) { ::munmap(mapped, size); });
  const std::string_view all(static_cast<const char*>(start), size);
  if (!all.ends_with(trailer(version, size - trailer_size))) {
    return std::nullopt;
  }
  return SharedBytes(mapping, all.substr(0, size - trailer_size));
}

/// Removes the oldest files until the rest hold at most `bytes`.
void shrink(const fs::path& folder, std::uintmax_t bytes) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    newest_first.emplace(entry.last_write_time(), entry.path());
  }
  std::uintmax_t total = 0;
  for (const auto& [time, file] : newest_first) {
    total += fs::file_size(file);
    if (total > bytes) {
      fs::remove(file);
    }
  }
}

/// Under the folder's lock, so the name of what is being written can be fixed, and the next writer
/// clears up after a killed one. A failure only costs the next task some time.
void store(const UnpackedCache& cache, const fs::path& copy, const std::string& bytes) {
  const fs::path partial = cache.folder / "partial";
  try {
    fs::remove(partial);
    fs::remove(copy);
    shrink(cache.folder, cache.capacity - bytes.size());
    if (fs::space(cache.folder).available > bytes.size() + room_to_leave) {
      write_file(partial, bytes);
      sync_path(partial);
      fs::rename(partial, copy);
    }
  } catch (const std::runtime_error&) {
    ::unlink(partial.c_str());
  }
}

}  // namespace

UnpackedCache UnpackedCache::of_user() {
  const fs::path cache = cache_folder(current_environment());
  return {.folder = cache.empty() ? cache : cache / "jobq/unpacked"};
}

std::optional<SharedBytes> UnpackedCache::read(const fs::path& source) const {
  const struct stat status = status_of(source);
  const auto size = static_cast<std::uintmax_t>(status.st_size);
  if (folder.empty() || !S_ISREG(status.st_mode) || size < smallest_source || size > capacity / 2) {
    return std::nullopt;
  }
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) {
    fs::create_directories(folder.parent_path(), ignored);
    ::mkdir(folder.c_str(), 0700);  // The data may be private.
  }
  if (!is_on_local_disk(folder)) {
    return std::nullopt;
  }
  const std::string version = version_of(status);
  const fs::path copy =
      folder / concat(std::hex, std::hash<std::string>()(fs::canonical(source, ignored)));
  if (std::optional<SharedBytes> mapped = map_copy(copy, version)) {
    return mapped;
  }

  const auto changed_at = std::chrono::system_clock::from_time_t(status.st_ctim.tv_sec);
  const File lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (std::chrono::system_clock::now() < changed_at + settled_after ||
      ::access(folder.c_str(), W_OK) != 0 || ::flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    return std::nullopt;
  }
  std::string bytes = read_unpacked(source);
  const std::size_t unpacked = bytes.size();
  if (unpacked <= capacity / 2 && version_of(status_of(source)) == version) {
    store(*this, copy, bytes += trailer(version, unpacked));
    bytes.resize(unpacked);
  }
  return SharedBytes(std::move(bytes));
}

}  // namespace jobq::ml
