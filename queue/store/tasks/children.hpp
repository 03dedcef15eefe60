#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/input.hpp"
#include "queue/model/supervision.hpp"
#include "queue/store/writer.hpp"

// A parent that has asked to be woken waits only for the next news of its children.

namespace jobq::store {

/// What `parent` has asked to be woken by; nullopt if it waits for all its children.
std::optional<Wake> wake_of(Database& db, TaskId parent);

/// Has it run again, after its attempt if it is running.
void wake(Writer& writer, TaskId parent);

/// Whether `point`, a row of jq_metric, is the child's first at or after one of the steps.
bool is_milestone(Database& db, TaskId child, const Wake& wake, std::int64_t point);

/// The children of such a parent, with their progress and without their files.
std::vector<Input> watched_children(Database& db, TaskId parent, const Wake& wake);

/// Does what a running parent's attempt has asked for. Throws UserError if it names a task that is
/// not its child.
void supervise(Writer& writer, TaskId parent, const Supervision& asked);

/// Sets what a parent waits for, once it has spawned. False if no child is unfinished.
bool await_children(Writer& writer, TaskId parent, const std::optional<Wake>& wake);

/// The task whose checkpoints and output count as those of `task`: a stand-in, or itself.
TaskId owner_of_files(Database& db, TaskId task);

}  // namespace jobq::store
