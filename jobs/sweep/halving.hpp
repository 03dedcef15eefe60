#pragma once

#include <span>

#include "jobs/sweep/settings.hpp"
#include "jobs/sweep/trials.hpp"

namespace jobq::sweep {

/// Asynchronous successive halving: sets each trial's `cut_at`. A trial passes a rung if its value
/// is among the best third of those that had arrived there by then. So a verdict never changes, and
/// does not depend on what a trial reported before its stop took effect.
void judge_rungs(std::span<Trial> trials, const Settings& settings);

}  // namespace jobq::sweep
