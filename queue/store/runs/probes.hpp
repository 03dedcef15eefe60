#pragma once

#include <string>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "queue/store/writer.hpp"

// Stacks and flame graphs: someone asks, the run's worker hears of it in its next exchange, and a
// later exchange brings the answer.

namespace jobq::store {

struct ProbeQuestion {
  TaskId task = 0;
  int rank = 0;
  ProbeKind kind = ProbeKind::stack;
  /// Only for a flame graph.
  Millis duration = usual_flame_duration;
};

/// Does not wait. The same question, if it is still open, gives the same id. Throws UserError if
/// that rank is not running.
ProbeId ask_probe(Store& store, const ProbeQuestion& question);

/// The lowest rank of a running task that has this local rank. Throws UserError.
int rank_of_local(Store& store, TaskId task, int local_rank);

/// Its strings come from a worker, and may hold anything.
struct ProbeStatus {
  RunId run;
  ProbeKind kind = ProbeKind::stack;
  Millis duration{0};
  Instant asked_at;
  /// "Task 7, rank 1, on gpu-2".
  std::string title;
  /// It comes true in the end, also if the worker never answers.
  bool is_done = false;
  /// Stacks for people to read, or folded for `draw_flame_graph`. Empty if the probe has failed.
  std::string text;
  /// Why it has failed, or what is missing from the text, and what to do about it.
  std::string problem;
};

/// Only reads. Throws UsageError for a probe that is unknown, or has been cleared away.
ProbeStatus poll_probe(Store& store, ProbeId id);

// The exchange's side.

std::vector<protocol::Probe> hand_out_probes(Writer& writer, WorkerId worker);
void record_answer(Writer& writer, WorkerId worker, const protocol::ProbeAnswer& answer);

}  // namespace jobq::store
