#pragma once

#include <string>

#include "queue/storage/storage.hpp"

namespace jobq::storage {

/// In hexadecimal digits.
std::string hash_of_file(const fs::path& path);

/// The files of a storage's snapshots, by their content and mode. Snapshots hold hard links to
/// them, so a file that several have is stored, and sent to a host, once. On a disk without hard
/// links nothing is shared.
class SharedFiles {
 public:
  explicit SharedFiles(const Storage& storage) : folder_(storage.resolve("shared-files")) {}

  /// Gives such a file the name `to`. False if there is none.
  [[nodiscard]] bool link(const std::string& hash, int mode, const fs::path& to) const;

  /// `file` must be synced, have that hash, and never change.
  void add(const std::string& hash, int mode, const fs::path& file) const;

  /// Those that no snapshot has any more.
  void remove_unused() const;

 private:
  [[nodiscard]] fs::path path_of(const std::string& hash, int mode) const;

  fs::path folder_;
};

}  // namespace jobq::storage
