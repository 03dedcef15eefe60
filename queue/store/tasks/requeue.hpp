#pragma once

#include <string_view>
#include <vector>

#include "queue/model/preemption.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// A victim's reason is these words and the id of the urgent task.
inline constexpr std::string_view gave_way_words = "it gave way to task ";

bool is_interactive_shell(Database& db, TaskId task);

/// All the running tasks, in order of id.
std::vector<Occupant> read_occupants(Database& db, Instant now);

/// Has a running task stopped as if its worker were, so that it saves and uses no retry. `reason`
/// becomes the error of its attempt. A task that finishes meanwhile ends as it would have.
void ask_to_requeue(Writer& writer, TaskId task, std::string_view reason);

}  // namespace jobq::store
