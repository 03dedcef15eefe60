#include "queue/storage/disk_usage.hpp"

#include <sys/stat.h>

#include <system_error>

namespace jobq::storage {

std::int64_t DiskUsage::measure(const fs::path& path, bool is_top) {
  struct stat status{};
  if (added_.contains(path.native()) || ::lstat(path.c_str(), &status) != 0) {
    return 0;
  }
  if (is_top) {
    added_.insert(path.native());
  }
  std::int64_t bytes = status.st_blocks * S_BLKSIZE;
  if (S_ISDIR(status.st_mode)) {
    std::error_code error;
    for (fs::directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      bytes += measure(entry->path(), false);
    }
  } else if (status.st_nlink > 1 && ++links_met_[{status.st_dev, status.st_ino}] !=
                                        (counted_ == Link::first ? 1 : status.st_nlink)) {
    return 0;
  }
  return bytes;
}

}  // namespace jobq::storage
