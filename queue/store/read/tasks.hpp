#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "queue/model/selection.hpp"
#include "queue/store/read/view_row.hpp"
#include "queue/store/store.hpp"

// An id that names no task throws UsageError, unless it says otherwise here.

namespace jobq::store {

ViewRow read_task(Store& store, TaskId task);

/// Throws UserError if its files were pruned.
std::string output_folder_of(Store& store, TaskId task);

/// In order of id. Those that have been pruned are left out.
std::vector<ViewRow> read_tasks(Store& store, std::span<const TaskId> tasks);

/// In order.
std::vector<TaskId> read_ids(Store& store, const Selection& selection);

/// In order, with both ends included. There may be none.
std::vector<TaskId> ids_between(Store& store, TaskId first, TaskId last);

/// Only states that have tasks.
using StateCounts = std::map<TaskState, std::int64_t>;
std::int64_t total_of(const StateCounts& counts);

inline bool is_by_state_alone(const Selection& selection) {
  return selection.ids.empty() && selection.group.empty() && selection.name.empty() &&
         selection.tags.empty();
}

/// Costs nothing for a selection by state alone.
StateCounts count_tasks(Store& store, const Selection& selection);
/// As `count_tasks`, in half the time, which a group of a million needs.
StateCounts count_group(Store& store, const std::string& group);
StateCounts count_children(Store& store, TaskId parent);

/// Up to `limit` ids, in order, that give a picture of a large selection: first running tasks, then
/// of each state in turn the oldest unfinished or the newest ended ones.
std::vector<TaskId> sample_tasks(Store& store, const Selection& selection, std::size_t limit);

/// The first `limit` that sort after `from`, in alphabetical order.
std::vector<std::string> group_names(Store& store, const std::string& from = {},
                                     std::size_t limit = 1000);

/// The running tasks that are being cancelled, stopped, requeued or held, in order.
std::vector<TaskId> stopping_tasks(Store& store);
/// The longest that one of them may take.
Millis longest_grace_of_stopping(Store& store);

}  // namespace jobq::store
