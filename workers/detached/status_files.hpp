#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/clock.hpp"
#include "base/file.hpp"

namespace jobq::workers {

/// Files from which a rented machine's watchdog tells whether the machine may destroy itself. They
/// are written as far as the disk allows, and not at all if the folder is empty.
class StatusFiles {
 public:
  explicit StatusFiles(fs::path folder) : folder_(std::move(folder)) {}

  /// Touches `contact`.
  void heard_from_queue();

  /// Writes `state`: idle, running or undelivered.
  void holds(bool running_tasks, bool undelivered_results);

 private:
  fs::path folder_;
  Millis next_touch_{0};
  std::string_view state_;
};

}  // namespace jobq::workers
