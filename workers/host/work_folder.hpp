#pragma once

#include "base/file.hpp"

namespace jobq::workers {

/// A task's own copy of its upload, and `work/` in its output, which holds what the task has added
/// to that copy or changed in it. A file in both is one file with two names, where the disk allows.
/// Beside `work/`, the file `.work-removed` lists what the task has removed from the copy.
struct WorkFolder {
  fs::path upload;
  fs::path copy;
  fs::path output;
  int attempt = 0;

  /// Before an attempt: makes the copy unless it exists, and brings in what earlier attempts kept.
  void prepare() const;

  /// After an attempt, however it ended. Doing it again is harmless, so every rank does it.
  /// False if the copy is another attempt's.
  [[nodiscard]] bool keep_changes() const;
};

}  // namespace jobq::workers
