#pragma once

#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/store/database.hpp"

// Tasks that depend on one whose files `jq prune --files` has taken.

namespace jobq::store {

struct PrunedInput {
  TaskId task = 0;
  TaskId input = 0;
};

/// Of the tasks from `first` to `last`, in order.
std::vector<PrunedInput> find_pruned_inputs(Database& db, TaskId first, TaskId last);

/// Why the task could not run as it was meant to; empty if nothing shows that it needs the files.
std::string objection_to(Database& db, const PrunedInput& pruned);

}  // namespace jobq::store
