#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

// A run is open from its claim until it has an outcome. Only an open run can record anything: that
// is the fence that shuts out a worker whose task has moved on.

namespace jobq::store {

/// Where one rank runs.
struct Seat {
  WorkerId worker = 0;
  int local_rank = 0;
  std::vector<std::string> gpus;
};

/// Starts the next attempt at a ready task, with a run on each seat. Returns rank 0.
RunId open_runs(Writer& writer, TaskId task, std::span<const Seat> seats);

/// Records how a run ended. With the last of an attempt's runs, ends or requeues its task. Does
/// nothing for a run that has been closed along with another rank.
void close_run(Writer& writer, const RunId& run, protocol::RunEnd end);

/// Only the run's own row.
void record_end(Writer& writer, const RunId& run, const protocol::RunEnd& end);

/// Closes the runs of a worker that fell silent, in a way that `reopen_run` can undo.
void give_up_runs_of(Writer& writer, WorkerId worker, const std::string& why);

/// Gives a run back to a worker that has returned, if nothing has touched the task since. Ranks
/// come back all together, and so only if that worker had them all.
bool reopen_run(Writer& writer, const RunId& run);

/// The same for a worker that died after it was given up: it may have left finished work.
void reopen_runs_of(Writer& writer, WorkerId worker);

struct OpenRun {
  RunId id;
  bool cancelling = false;
  /// It is to go back in line.
  bool requeues = false;
  bool has_ranks = false;
  /// When it is to be stopped with the other ranks.
  std::optional<Instant> stop_at;
};

std::vector<OpenRun> open_runs_of(Database& db, WorkerId worker);

}  // namespace jobq::store
