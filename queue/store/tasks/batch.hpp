#pragma once

#include <functional>
#include <vector>

#include "queue/model/dependency_count.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// Takes one task. `line` is where it was written, for messages; 0 if that is the command line.
using TaskSink = std::function<void(const TaskSpec& spec, std::size_t line)>;

/// Hands every task of a batch to the sink, one at a time, so that a million need not be in memory.
/// It runs under the write lock: read files and make uploads first.
using TaskSource = std::function<void(const TaskSink&)>;

/// Throws UsageError if the batch would make too many. It only reads, so call it before `enqueue`.
void check_dependencies(Database& db, DependencyCount& count);

/// Adds all the tasks or none, and returns their ids in order once they are on disk. A task whose
/// key is taken adds nothing, and gives the id of the task that has it.
///
/// Throws UsageError, naming the line, for an unknown dependency, group or input, a cycle, or a
/// `from_checkpoint` that has no checkpoint to give.
std::vector<TaskId> enqueue(Store& store, const Origin& origin, const TaskSource& source);

/// The same for the children that a run has spawned, inside the transaction that ends the run.
void enqueue_children(Writer& writer, const RunId& parent, const std::vector<TaskSpec>& children);

}  // namespace jobq::store
