#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clients/top/page.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::top {

/// The rows of the tasks in view.
class TaskTable {
 public:
  /// `store` must outlive it.
  explicit TaskTable(store::Store& store) : store_(store) {}

  static std::vector<Column> columns();

  /// One for each of `tasks`, in their order.
  std::vector<Line> rows(std::span<const TaskId> tasks);

 private:
  /// What is kept of a task from one refresh to the next.
  struct Memory {
    /// When the task was first seen to have got so far.
    Instant baseline_at;
    std::optional<double> baseline;

    Span detail;
    std::string detail_is_of;
    Millis detail_expires{0};
  };

  Line row_of(const store::ViewRow& task);
  std::optional<Millis> time_left(const store::ViewRow& task);
  Span detail_of(const store::ViewRow& task);

  store::Store& store_;
  std::map<TaskId, Memory> memories_;
};

}  // namespace jobq::top
