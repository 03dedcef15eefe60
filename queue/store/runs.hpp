#pragma once

#include <string>
#include <vector>

#include "queue/store/writer.hpp"
#include "queue/wire/messages.hpp"

// A run is open from its claim until it has an outcome. Only an open run can record anything: that
// is the fence that shuts out a worker whose task has moved on.

namespace jobq {

/// Starts the next attempt at a ready task.
RunId open_run(Writer& writer, TaskId task, WorkerId worker, const std::vector<std::string>& gpus);

/// Records how an open run ended, and ends or requeues its task.
void close_run(Writer& writer, const RunId& run, RunEnd end);

/// Closes the run of a worker that fell silent, in a way that `reopen_run` can undo.
void give_up_run(Writer& writer, const RunId& run, const std::string& why);

/// Gives a run back to a worker that has returned, if nothing has touched the task since.
bool reopen_run(Writer& writer, const RunId& run);

/// The same for a worker that died after it was given up: it may have left finished work.
void reopen_runs_of(Writer& writer, WorkerId worker);

struct OpenRun {
  RunId id;
  bool cancelling = false;
};

std::vector<OpenRun> open_runs_of(Database& db, WorkerId worker);

}  // namespace jobq
