#pragma once

#include "tests/unit/simulation/stage.hpp"

namespace jobq::simulation {

/// Gives one command: enqueue, cancel, retry, hold, release, edit, prune or drain.
void act_as_user(Stage& stage);

TaskId add_urgent_task(Stage& stage, int priority);

}  // namespace jobq::simulation
