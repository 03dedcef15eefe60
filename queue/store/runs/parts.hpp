#pragma once

#include <optional>
#include <string>

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

// Checkpoints that all the ranks of a task save together. A part is first announced, which shows
// whether the ranks keep in step, and then arrives, which from another host may take long.

namespace jobq::store {

void announce_part(Writer& writer, const RunId& run, const protocol::PartEvent& part);

/// With the last of its parts, the checkpoint is joined and recorded.
void record_part(Writer& writer, const RunId& run, const protocol::CheckpointEvent& part);

/// Removes those that have not become a checkpoint.
void clear_parts(Writer& writer, TaskId task);

struct MissingPart {
  /// The rank that is furthest behind.
  RunId run;
  /// Such as "the checkpoint of step 200, which rank 0 has saved".
  std::string checkpoint;
  Instant since;
};

/// Among the ranks of `run`'s attempt.
std::optional<MissingPart> first_missing_part(Database& db, const RunId& run);

/// Fails a rank of `run`'s attempt that has exited and owes a part.
void blame_if_gone_without_part(Writer& writer, const RunId& run);

/// Fails this rank if it goes on while the others' parts pile up. Otherwise the task could run for
/// days without one whole checkpoint.
void blame_if_left_behind(Writer& writer, const RunId& run);

}  // namespace jobq::store
