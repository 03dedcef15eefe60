#pragma once

#include <optional>

#include "queue/model/ids.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli {

struct LogRequest {
  /// Attempt 0 is the one that the task has not started yet.
  RunId run;
  /// Waits for more until the attempt has ended.
  bool follow = false;
  /// With `follow`: goes on through later attempts until the task has ended.
  bool later_attempts = false;
  /// Of what is in the log already, only so many lines from its end.
  std::optional<int> last_lines;
};

/// Copies a task's bytes to stdout, unchanged. Gaps and new attempts are announced on stderr.
/// Throws UserError if the storage is missing.
void stream_log(store::Store& store, const LogRequest& request);

}  // namespace jobq::cli
