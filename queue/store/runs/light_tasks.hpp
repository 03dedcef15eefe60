#pragma once

#include <optional>
#include <string>

#include "queue/store/database.hpp"

// A light task is ready or running only for moments, in which it may add tasks.

namespace jobq::store {

bool is_light_task_due(Database& db);

/// The highest priority among the pool's light tasks that are deciding what follows a child that
/// has just ended. Tasks of lower priority would take the room of its successor.
std::optional<int> priority_of_successors(Database& db, const std::string& pool, Instant now);

}  // namespace jobq::store
