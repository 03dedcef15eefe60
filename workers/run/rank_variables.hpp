#pragma once

#include "queue/protocol/messages.hpp"

// What torchrun would put in a rank's environment.

namespace jobq::workers {

/// Removes those that a submitter has because it is itself a rank.
void forget_submitters_rank(Environment& environment);

void set_rank_variables(Environment& environment, const protocol::Start& start,
                        const protocol::Launch& launch);

}  // namespace jobq::workers
