#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "queue/model/task_spec.hpp"

namespace jobq {

/// Throws UsageError if a batch may not make that many.
void check_dependency_limit(std::size_t dependencies);

/// Works out how many dependencies a batch will make, without making them. A sweep that waits for a
/// sweep multiplies out, and would hold the write lock for hours.
class DependencyCount {
 public:
  using GroupSize = std::function<std::size_t(const std::string& group)>;

  /// Tasks with the same `line` do not wait for each other by their group. Throws UsageError as
  /// soon as the limit is sure to be passed.
  void add(const TaskSpec& spec, std::size_t line);

  /// Throws UsageError if it is over the limit. `in_queue` counts the members that a group has
  /// outside the batch.
  void check(const GroupSize& in_queue);

  /// False if no task waits for one outside the batch.
  [[nodiscard]] bool may_reach_outside() const {
    return certain_ > 0 || !awaited_names_.empty() || !groups_.empty();
  }

 private:
  struct Group {
    std::size_t members = 0;
    /// The last line that added members.
    std::size_t last_line = 0;
    std::size_t members_before_last_line = 0;
    std::size_t waiters = 0;
  };

  /// On ids, and on the batch's own members of groups.
  std::size_t certain_ = 0;
  /// Each makes at least one.
  std::size_t waits_for_other_groups_ = 0;
  /// Hashes, since a batch may have millions.
  std::vector<std::size_t> names_;
  std::vector<std::size_t> awaited_names_;
  std::map<std::string, Group> groups_;
};

}  // namespace jobq
