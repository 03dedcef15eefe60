#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/environment.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/store/writer.hpp"

// Rows that many tasks point to. Each is stored once.

namespace jobq::store {

std::int64_t class_id(Database& db, const Needs& needs, const Program& program);

std::int64_t environment_id(Database& db, const Environment& environment);
/// Nullopt for an empty one.
std::optional<std::int64_t> extra_environment_id(Database& db, const Environment& environment);
/// Empty for id 0.
Environment load_environment(Database& db, std::int64_t id);

/// 0 if the group never had a limit.
std::int64_t gate_id(Database& db, std::string_view group);
/// Also for the tasks that are in the group already.
void set_group_limit(Writer& writer, std::string_view group, int limit);
/// How many more of the gate's tasks may start; nullopt if there is no limit.
std::optional<std::int64_t> gate_room(Database& db, std::int64_t gate);

}  // namespace jobq::store
