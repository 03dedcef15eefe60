#pragma once

#include <vector>

#include "queue/protocol/messages.hpp"
#include "queue/store/database.hpp"

namespace jobq::store {

/// As an attempt opens: the checkpoint that it resumes from, and the latest of each input.
void pin_given_checkpoints(Database& db, TaskId task, const std::vector<Input>& inputs);

/// All that a worker needs to start an open run. It names the pinned checkpoints, so every rank
/// gets the same, whenever it hears of its start.
protocol::Start describe_start(Database& db, const RunId& run);
/// The same, for a caller that has read these two.
protocol::Start describe_start(Database& db, const RunId& run, Program program,
                               std::vector<Input> inputs);

/// A task's dependencies, then its children, without their checkpoints. One with a stand-in has
/// that one's job, parameters and output.
std::vector<Input> inputs_of(Database& db, TaskId task);

}  // namespace jobq::store
