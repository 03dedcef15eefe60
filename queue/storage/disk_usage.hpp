#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "base/file.hpp"

namespace jobq::storage {

/// Adds up the disk's blocks as du(1) does. It follows no link, and passes over what it cannot
/// read.
class DiskUsage {
 public:
  /// Which of a file's hard links its bytes are counted with.
  enum class Link : std::uint8_t {
    first,
    /// For what a removal frees: nothing, until every link has been met.
    last
  };

  explicit DiskUsage(Link counted) : counted_(counted) {}

  /// The bytes at and below `path`, less those below a path that was added before.
  std::int64_t add(const fs::path& path) { return measure(path, true); }

 private:
  using Inode = std::pair<dev_t, ino_t>;

  std::int64_t measure(const fs::path& path, bool is_top);

  Link counted_;
  std::set<fs::path::string_type> added_;
  /// Only of files that have several.
  std::map<Inode, nlink_t> links_met_;
};

}  // namespace jobq::storage
