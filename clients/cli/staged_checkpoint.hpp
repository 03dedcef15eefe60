#pragma once

#include "base/file.hpp"

namespace jobq {

/// A new folder under $JQ_STAGING, which is removed again unless it is handed over to the worker.
class StagedCheckpoint {
 public:
  explicit StagedCheckpoint(const fs::path& staging);
  StagedCheckpoint(const StagedCheckpoint&) = delete;
  StagedCheckpoint& operator=(const StagedCheckpoint&) = delete;
  ~StagedCheckpoint();

  [[nodiscard]] const fs::path& folder() const { return folder_; }

  /// Copies a file, or a folder's content. Links are followed, since what they lead to may change.
  /// Throws UsageError if `source` is neither, or holds the staging folder.
  void copy(const fs::path& source) const;

  void hand_over() { is_handed_over_ = true; }

 private:
  fs::path folder_;
  bool is_handed_over_ = false;
};

}  // namespace jobq
