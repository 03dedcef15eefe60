#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "queue/protocol/tree.hpp"
#include "queue/storage/queue_paths.hpp"
#include "queue/storage/storage.hpp"

namespace jobq::protocol {

/// A device, and a number on it.
using Inode = std::pair<dev_t, ino_t>;

/// What no data set includes. Closing any descriptor of the database drops this process's locks on
/// it, and its folders hold the pools' keys and other tasks' files.
std::set<Inode> inodes_of_queue(const storage::QueuePaths& queue, const storage::Storage& storage);

/// The first step of every entry's path. A copy keeps it, since programs go by a file's name.
std::string top_name(const fs::path& source);

/// Where the entry with this path is.
std::string path_in_source(const fs::path& source, const std::string& entry_path);

std::int64_t modified_ns(const struct stat& status);

/// Goes through a data set as its copy should be, each folder before what it holds. Its memory
/// does not grow with the number of entries.
///
/// A link that stays inside remains a link. One that leads outside counts as what it leads to,
/// unless that holds the data set itself. Calls throw UserError for what cannot be read.
class DataWalk {
 public:
  explicit DataWalk(fs::path source, std::set<Inode> left_out = {});

  /// Nullopt at the end.
  std::optional<TreeEntry> next();

 private:
  struct Close {
    void operator()(DIR* folder) const { ::closedir(folder); }
  };
  struct Level {
    std::unique_ptr<DIR, Close> folder;
    std::string path;
    Inode inode;
  };

  std::optional<TreeEntry> visit(int folder, const char* name, std::string path);
  std::optional<TreeEntry> follow(int folder, const char* name, std::string path);
  std::optional<TreeEntry> enter(int folder, const char* name, std::string path,
                                 const struct stat& status);
  /// Throws for `errno`, unless that says that the entry has gone.
  [[nodiscard]] std::nullopt_t gone_or_throw(const std::string& path) const;

  fs::path source_;
  fs::path real_source_;
  std::set<Inode> left_out_;
  bool has_begun_ = false;
  std::vector<Level> levels_;
};

}  // namespace jobq::protocol
