#pragma once

#include <iostream>

#include "jobs/ml/error.hpp"

namespace jobq::ml {

/// Prints a line of progress at once, for whoever follows the task's log.
template <typename... Parts>
void say(const Parts&... parts) {
  std::cout << concat(parts..., '\n') << std::flush;
}

}  // namespace jobq::ml
