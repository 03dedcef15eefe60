#pragma once

#include "queue/model/task_spec.hpp"
#include "queue/store/database.hpp"

// A task's DataSets in its row. queue/model/data_sets.hpp says what the entries mean.

namespace jobq::store {

/// From a row with the columns of jq_task.
DataSets data_of(const Rows& task);
DataSets data_of(Database& db, TaskId task);

void save_data(Database& db, TaskId task, const DataSets& data);

/// A child has its parent's `--data` too, and a path in its parameters means what it did there.
DataSets with_parents_data(const TaskSpec& child, const DataSets& parents);

/// Adds what the task's Inheritance entries stand for by now, to `data` and to its row.
void inherit_data(Database& db, TaskId task, const Program& program, DataSets& data);

}  // namespace jobq::store
