#pragma once

#include "base/file.hpp"

namespace jobq::provisioners {

/// For a dry run, which must leave nothing behind.
class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / ("jobq-" + random_name())) {
    create_folders_durably(path_, 0700);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { remove_tree(path_); }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace jobq::provisioners
