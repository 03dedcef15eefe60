#pragma once

#include <span>

#include "tests/unit/simulation/referee.hpp"

// What must hold of urgent tasks that lead the line, while there are no faults and no program ends
// by itself.

namespace jobq::simulation {

/// Whether one worker surely has room for it, once all that may be displaced there has gone. It
/// says no for ranks and for a group with a limit, and takes a share for a whole GPU.
bool can_surely_make_room(store::Database& db, TaskId urgent);

/// After they have had their time: nothing was stopped in vain, twice, or beyond their needs.
void check_victims(store::Database& db, Referee& referee, std::span<const TaskId> urgent);

}  // namespace jobq::simulation
