#pragma once

#include <map>
#include <set>
#include <vector>

#include "queue/protocol/messages.hpp"
#include "tests/unit/simulation/referee.hpp"

namespace jobq::simulation {

/// What really became of a run that was sent to a worker.
struct RunRecord {
  protocol::Start start;
  WorkerId worker = 0;
  bool was_executed = false;
  /// The values of the metrics that its program wrote, and how that ended.
  std::vector<int> marks;
  Outcome outcome = Outcome::lost;
  /// The queue has been told of its end.
  bool is_delivered = false;
};

/// Judges the workers: what they start, and what they tell the queue of it.
class RunReferee {
 public:
  RunReferee(store::Database& db, Referee& referee) : db_(db), referee_(referee) {}

  RunRecord& record_of(const RunId& run) { return records_.at(run); }
  void note_sent(const protocol::Start& start, WorkerId worker);
  void note_executed(const RunId& run);

  /// Its process has ended, in whatever way.
  void note_gone(WorkerId worker) { gone_.insert(worker); }
  [[nodiscard]] bool is_gone(WorkerId worker) const { return gone_.contains(worker); }
  void note_lost_spool(WorkerId worker) { without_spool_.insert(worker); }

  /// Of all the runs whose programs run on one host, stale ones too.
  void check_room(const std::vector<RunId>& running, Capacity left) const;

  /// Once the queue has taken the end. It records nothing of a run that was not open.
  void check_end(const RunId& run, const protocol::RunEnd& end, bool was_open);

  /// Whether the end of each program has reached the queue, unless its worker is gone.
  [[nodiscard]] bool is_all_delivered() const;
  /// The others may have left files that the queue was never told of.
  void excuse_undelivered();

 private:
  store::Database& db_;
  Referee& referee_;
  std::map<RunId, RunRecord> records_;
  std::set<WorkerId> gone_;
  std::set<WorkerId> without_spool_;
};

}  // namespace jobq::simulation
