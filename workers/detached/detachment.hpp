#pragma once

#include <optional>

#include "base/file.hpp"

namespace jobq::workers {

/// Moves the program to the background, in two steps, so that whoever started it still hears of a
/// failure to start.
class Detachment {
 public:
  /// Forks, so call it before there are threads. In the background it returns nullopt at once. In
  /// the foreground it returns the status to exit with, once the other has settled or ended.
  std::optional<int> fork();

  /// In the background: lets go of the terminal or connection, and writes to `log` from now on.
  void settle(const fs::path& log);

 private:
  File foreground_;
};

}  // namespace jobq::workers
