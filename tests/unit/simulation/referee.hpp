#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "queue/store/store.hpp"

namespace jobq::simulation {

/// An invariant does not hold.
class Breach : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

inline void require(bool holds, const char* fault, TaskId task = 0) {
  if (!holds) {
    throw Breach((task == 0 ? "" : "task " + std::to_string(task) + ": ") + fault);
  }
}

/// How often each kind of thing happened, to show that a run that found nothing had looked.
using Tally = std::map<std::string, std::int64_t>;

/// Watches the database and the storage. Its checks throw Breach.
class Referee {
 public:
  Referee(store::Store& store, Tally& tally);

  void saw(const std::string& what) { ++tally_[what]; }

  /// After each step.
  void check();

  /// Makes one transaction. If the queue refuses it, or the database fails at the write with the
  /// number `fail_at`, checks that nothing has changed and returns false.
  bool attempt(const std::function<void()>& transaction, int fail_at = 0);

  /// Grows with every row that is changed.
  std::int64_t writes();

  /// Allows what only this command may do, in the step that has just been made.
  void excuse(const char* command);

  /// The tasks, and those of their descendants that a cancel must reach.
  std::vector<TaskId> unfinished_family(const std::vector<TaskId>& tasks);
  void note_cancelled(const std::vector<TaskId>& tasks);
  void note_stopped(const std::vector<TaskId>& tasks);

  /// The task may have files that the queue was never told of.
  void excuse_litter(TaskId task) { littered_.insert(task); }

  /// Once nothing runs: storage holds nothing that no row names.
  void check_for_stray_files();

 private:
  void check_files();

  store::Database& db_;
  storage::Storage storage_;
  Tally& tally_;
  std::int64_t checked_changes_ = 0;
  std::set<TaskId> littered_;
};

}  // namespace jobq::simulation
