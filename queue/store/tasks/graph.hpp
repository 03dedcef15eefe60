#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "queue/store/writer.hpp"

// How tasks hold each other back: dependencies, and children their parents.

namespace jobq::store {

/// Makes a waiting task ready if nothing holds it back.
void advance(Writer& writer, TaskId task);

/// Makes a ready task wait, before it is given something to wait for.
void hold_back(Writer& writer, TaskId task);

/// Advances the tasks whose delay is over.
void advance_delayed(Writer& writer);

/// Ends an unfinished task, and passes that on to its parent and through its dependants.
void end_task(Writer& writer, TaskId task, TaskState state, std::string_view error);

/// The same for one that has found itself not to be needed.
void skip_unneeded(Writer& writer, TaskId task, std::string_view reason);

/// Ends them all in `state`, even those that the end of another would have skipped.
void end_tasks(Writer& writer, std::span<const TaskId> tasks, TaskState state);

/// Works out afresh what each of these unstarted tasks waits for, then advances or skips it.
void recount(Writer& writer, std::span<const TaskId> tasks);

/// Tasks that wait for each other in a ring that can be reached from `tasks`, with the first one
/// again at the end; empty if there is none.
std::vector<TaskId> find_cycle(Database& db, std::span<const TaskId> tasks);

}  // namespace jobq::store
