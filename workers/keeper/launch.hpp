#pragma once

#include <vector>

#include "workers/keeper/orders.hpp"

namespace jobq {

struct TaskDescriptors {
  int output = -1;
  int errors = -1;
  /// See MemoryLimit::join_descriptor.
  int cgroup = -1;
  /// Left open in the task.
  std::vector<int> inherited;
};

/// Starts the order's command in a process group of its own, and returns its pid. Throws UserError,
/// naming the cause, if the folder or the program is missing or cannot be used.
int launch(const RunOrder& order, const TaskDescriptors& descriptors);

}  // namespace jobq
