#pragma once

#include <string>

#include "base/environment.hpp"
#include "queue/protocol/messages.hpp"

namespace jobq::workers {

/// Removes what would make a task a part of its submitter's run of Weights & Biases.
void forget_submitters_wandb_run(Environment& environment);

/// Keeps a task's attempts in one run, unless the user has said which run it is.
void set_wandb_variables(Environment& environment, const protocol::Start& start,
                         const std::string& queue_id);

}  // namespace jobq::workers
