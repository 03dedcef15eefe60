#pragma once

#include "clients/web/data.hpp"
#include "queue/store/read/tasks.hpp"

// Drawings for graph.html. Of many tasks they show the most telling few.

namespace jobq::web {

/// What a task depends on and what depends on it, a few steps each way; null if there is nothing.
Data dependency_graph(store::Store& store, TaskId task);

/// A task's children, with the dependencies among them; null if there are none.
Data children_graph(store::Store& store, TaskId parent, const store::StateCounts& counts);

}  // namespace jobq::web
