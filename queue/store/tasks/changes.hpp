#pragma once

#include <functional>
#include <string>

#include "queue/store/tasks/control.hpp"

namespace jobq::store {

/// Why a task cannot be changed; empty if it can.
using Objection = std::function<std::string(TaskId, TaskState)>;

/// Sorts the selected tasks into those to change and those to leave.
Changes sort_selection(Database& db, const Selection& selection, const Objection& objection);

}  // namespace jobq::store
