#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queue/model/ids.hpp"
#include "queue/store/store.hpp"

// Tasks a page at a time. No call reads more because the queue is larger.

namespace jobq::store {

/// The tasks that meet every condition given.
struct TaskFilter {
  std::optional<TaskState> state;
  std::string group;
  std::optional<TaskId> parent;
  /// Those that depend on this task.
  std::optional<TaskId> after;
  /// Those that this task depends on.
  std::optional<TaskId> before;
  /// Somewhere in the name, group, job, command, parameters or tags, whatever the case.
  std::string text;
  bool without_children = false;
};

/// A way through the tasks, in order of id.
struct Walk {
  /// It starts just past this id. Unset starts at the end.
  std::optional<TaskId> from;
  bool newest_first = true;
};

/// How many tasks one search looks at, where no index can tell which match.
inline constexpr std::int64_t most_searched = 50'000;

struct Found {
  std::vector<TaskId> ids;
  /// Where the walk goes on; unset at its end. With too few `ids`, it gave up at `most_searched`.
  std::optional<TaskId> next;
};

Found find_tasks(Store& store, const TaskFilter& filter, const Walk& walk, std::size_t limit);

struct TaskOrder {
  /// A score is the value of that name in the result, else the metric's last value.
  enum class Key : std::uint8_t { name, state, started, duration, param, score };

  Key key = Key::name;
  /// Of the parameter or the score.
  std::string name;
  bool descending = false;
};

/// Missing values, NaN and the infinities come last in either direction.
std::vector<TaskId> sort_tasks(Store& store, const std::vector<TaskId>& tasks,
                               const TaskOrder& order);

}  // namespace jobq::store
