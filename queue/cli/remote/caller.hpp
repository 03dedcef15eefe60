#pragma once

#include <map>
#include <string>

#include "queue/model/task_spec.hpp"

namespace jobq {

/// Whoever runs this command from another host, and what they have sent along.
struct Caller {
  Origin origin;
  /// What `--from` names.
  std::string text;
  /// The snapshot of each `--upload`, by its folder as it was written.
  std::map<std::string, std::string> snapshots;
};

}  // namespace jobq
