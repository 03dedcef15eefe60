#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// What a run's events have said that bears on its outcome.
struct Testimony {
  /// Where the last result ends in the event file; 0 if there was none.
  std::int64_t last_result_at = 0;
  /// Set by a spawn, even of nothing.
  std::optional<std::vector<TaskSpec>> children;
  Supervision supervision;
  /// Why the run cannot count as a success, whatever its exit status.
  std::string fault;
  std::string gpu_fault;
  /// Why the storage is to blame, if the run fails.
  std::string storage_fault;
  /// Why it wants another attempt, if it exits with an error.
  std::string requeue;
  std::string bad_last_checkpoint;
  bool lost_last_checkpoint = false;
};

protocol::RunEnd judge(const protocol::Start& start, const Exit& exit, Testimony testimony);

}  // namespace jobq::workers
