#pragma once

#include <vector>

#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// Keeps the checkpoints and outputs that a task is given read-only while it lives. The last task
/// to let go of one makes it writable again, or users could not even remove their own queue.
class GivenFolders {
 public:
  explicit GivenFolders(const RunOrder& order);
  GivenFolders(const GivenFolders&) = delete;
  GivenFolders& operator=(const GivenFolders&) = delete;
  ~GivenFolders();

 private:
  const RunOrder& order_;
  std::vector<File> locks_;
};

}  // namespace jobq::workers
