#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/file.hpp"
#include "workers/run/event_line.hpp"

namespace jobq::workers {

/// Turns what a run writes for TensorBoard into lines of its event file, unless the task does that
/// itself. Each line says how far its file was read, so a worker that reads a dead worker's events
/// again goes on from there.
class TensorBoardTails {
 public:
  /// Call it for every line that names a source. False if the line repeats what the task has passed
  /// on, which happens when a file is found just as it is made.
  bool note(const ScalarSource& source);
  void follow(const std::set<fs::path>& files);

  /// A bounded number of lines; empty if no file has more.
  std::string take_lines();

  /// Whether the task passes on some file's scalars itself.
  [[nodiscard]] bool is_any_passed_on() const { return !passed_on_.empty(); }

 private:
  std::set<fs::path> passed_on_;
  /// Unset until a line has named the file.
  std::map<fs::path, std::optional<std::int64_t>> read_to_;
};

}  // namespace jobq::workers
