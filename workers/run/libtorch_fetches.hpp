#pragma once

#include <optional>
#include <set>
#include <string>

#include "workers/keeper/orders.hpp"

namespace jobq::workers {

/// jq-job may have to fetch LibTorch first. A worker has it do that as a step of its own before the
/// task, so that the wait counts against none of the task's limits.
class LibTorchFetches {
 public:
  /// The step to run before `task`. There is none for another program, or if the same step has
  /// already succeeded.
  [[nodiscard]] std::optional<RunOrder> step_before(const RunOrder& task) const;

  void note_success(const RunOrder& step);

 private:
  std::set<std::string> done_;
};

/// What becomes of a run whose step has not succeeded.
Exit exit_after_failed_fetch(Exit exit);

}  // namespace jobq::workers
