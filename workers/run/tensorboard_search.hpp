#pragma once

#include <set>
#include <utility>

#include "base/clock.hpp"
#include "base/file.hpp"

namespace jobq::workers {

/// Finds the event files that one run's processes have made, and no others. Paths are canonical.
class TensorBoardSearch {
 public:
  explicit TensorBoardSearch(fs::path output) : folders_{std::move(output)} {}

  /// Those that the run whose first process this is has open for writing.
  std::set<fs::path> among_open_files(int first_pid);

  /// Python's writer opens its file only for an instant, but names it after its host and pid. This
  /// looks at a bounded number of names, below the folders where such processes were seen.
  [[nodiscard]] std::set<fs::path> in_folders() const;

  [[nodiscard]] bool has_seen_python() const { return !pythons_.empty(); }

 private:
  [[nodiscard]] bool is_new_event_file(const fs::path& file) const;
  [[nodiscard]] bool is_named_after_python(const fs::path& file) const;

  Instant began_ = system_clock().now();
  std::set<int> pythons_;
  std::set<fs::path> folders_;
};

}  // namespace jobq::workers
