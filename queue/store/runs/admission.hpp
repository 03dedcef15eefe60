#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "queue/protocol/conversation.hpp"
#include "queue/store/store.hpp"

// What the far end of a pipe may do. The queue's side decides that, whatever the far end says.

namespace jobq::store {

struct Admission {
  /// Unset for a worker that dialled in, as the queue's own user.
  std::optional<MachineId> machine;
  std::string pool;
  /// Strangers own it.
  bool is_rented = false;
  std::optional<std::int64_t> transfer_limit;
};

/// Throws UserError if the machine or its pool is gone.
Admission admit(Store& store, std::optional<MachineId> machine);

bool speaks_for(Store& store, const Admission& admission, WorkerId worker);
bool has_own_storage(Store& store, WorkerId worker);
bool holds_open_run(Store& store, const Admission& admission, const RunId& run);

/// Whether `path` is among the folders that a running task was given.
bool may_read(Store& store, TaskId task, const std::string& path);

bool has_queue_volume(Store& store, TaskId task, const std::string& name);

/// Whether `other` is `task` itself, or a task whose files it was given.
bool is_kin(Store& store, TaskId task, TaskId other);
bool has_only_children_of(Store& store, const std::string& group, TaskId parent);

/// Whether a machine has run `task`, or a task that was given its files.
bool has_dealt_with(Store& store, MachineId machine, TaskId task);

/// All but `has_output`, which is not in the database.
protocol::Standing standing_of(Store& store, TaskId task);

}  // namespace jobq::store
