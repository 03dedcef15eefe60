#pragma once

#include <string>
#include <vector>

#include "workers/keeper/orders.hpp"

namespace jobq::workers {

struct TaskDescriptors {
  int output = -1;
  int errors = -1;
  /// See MemoryLimit::join_descriptor.
  int cgroup = -1;
  /// Left open in the task.
  std::vector<int> inherited;
};

/// Enters the order's folder, and returns the file that its command names. Throws as `launch` does.
std::string enter_and_find_program(const RunOrder& order);

/// Starts the order's command in a process group of its own, and returns its pid. Throws UserError,
/// naming the cause, if the folder or the program is missing or cannot be used.
int launch(const RunOrder& order, const TaskDescriptors& descriptors);

}  // namespace jobq::workers
