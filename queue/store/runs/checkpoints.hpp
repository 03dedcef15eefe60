#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

// A checkpoint is first discarded, which hides it. Its row goes once no running task has it pinned,
// and its files after that.

namespace jobq::store {

/// Also applies the task's retention.
void record_checkpoint(Writer& writer, const RunId& run,
                       const protocol::CheckpointEvent& checkpoint);

void discard_checkpoints(Writer& writer, TaskId task);
/// Those that nothing pins.
void remove_discarded(Writer& writer);

std::optional<std::int64_t> latest_checkpoint(Database& db, TaskId task);
std::string checkpoint_path(Database& db, std::int64_t checkpoint);

/// Keeps a checkpoint's files while `holder` runs.
void pin(Database& db, TaskId holder, std::int64_t checkpoint);
void drop_pins(Writer& writer, TaskId holder);

}  // namespace jobq::store
