#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

// `--keep` and `--best`. Each checkpoint is scored once, so that the cost of the next one does not
// grow with the number that are kept. The latest always stays, and so does one without a score.

namespace jobq::store {

/// For a checkpoint that has just been recorded. `keep` counts if the task has no `--keep`.
void apply_retention_after(Writer& writer, TaskId task, std::int64_t checkpoint,
                           std::optional<int> keep);

/// For the checkpoints that were saved at `step` before rank 0 reported the metric of `--best`.
void apply_retention_at_step(Writer& writer, const RunId& run, std::int64_t step);

/// For a task whose options may have changed.
void apply_retention_anew(Writer& writer, TaskId task);

struct Surplus {
  std::vector<std::int64_t> checkpoints;
  /// How many are not among them only because they have no score.
  std::int64_t unranked = 0;
};

/// The checkpoints that these options would discard. The task's own options stay as they are.
Surplus find_surplus(Database& db, TaskId task, int keep, const std::optional<Objective>& best);

}  // namespace jobq::store
