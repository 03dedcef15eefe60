#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "queue/store/read/tasks.hpp"

namespace jobq::store {

/// Follows the tasks that a selection had when the Watch was made. They are kept as runs of
/// consecutive ids, since one look at the index of states answers for a whole run.
class Watch {
 public:
  /// `store` must outlive it. Throws UsageError if the selection names an unknown id.
  Watch(Store& store, const Selection& selection);
  /// `ids` are in order.
  Watch(Store& store, const std::vector<TaskId>& ids);

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// `ids` are in order.
  void add(const std::vector<TaskId>& ids);

  /// Stops following those that have ended, and returns them. One that was pruned is among them
  /// once its neighbours have ended. The Watch must have been given ids.
  std::vector<TaskId> take_ended();

  /// Cheap enough to ask many times a second, however many tasks there are.
  bool have_all_ended();

  struct Census {
    StateCounts counts;
    /// Among the skipped, those that count as fine.
    std::int64_t unneeded = 0;
    /// The sum of the running tasks' reported progress.
    double progress = 0;

    [[nodiscard]] std::int64_t ended() const;
  };

  /// Takes time in proportion to the number of tasks. Pruned ones are not counted.
  Census census();

  /// The oldest `limit` of those in `state`, leaving out the unneeded.
  std::vector<TaskId> first_in(TaskState state, std::size_t limit);

 private:
  struct Run {
    TaskId first = 0;
    TaskId last = 0;
  };

  bool has_unfinished(const Run& run);
  bool skip_ended_runs();

  Store& store_;
  std::vector<Run> runs_;
  std::int64_t size_ = 0;
  /// The runs before this one have been seen to end.
  std::size_t unfinished_ = 0;
};

}  // namespace jobq::store
