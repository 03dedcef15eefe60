#pragma once

#include <cstdint>
#include <vector>

#include "queue/store/upkeep/prune.hpp"

namespace jobq::store {

struct PrunedFiles {
  /// A task that had nothing to give up is in neither list.
  Changes changes;
  /// Without the files that have another hard link.
  std::int64_t bytes = 0;
  /// How many checkpoints stay only because they lack the metric that ranks them.
  std::int64_t unranked = 0;
  /// With `kept.keep`: those that keep their output, since they have no checkpoint.
  std::vector<TaskId> without_checkpoint;
};

/// Removes the outputs, checkpoints and left-over copies of the tasks that `prune_tasks` would
/// remove. Their rows, logs and uploads stay. With `kept.keep`, so do the checkpoints that
/// `jq enqueue --keep` would leave, ranked by `kept.best` or else as each task ranks them.
PrunedFiles prune_files(Store& store, const Selection& selection, const PruneOptions& options,
                        const Retention& kept);

}  // namespace jobq::store
