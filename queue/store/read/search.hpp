#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "queue/model/selection.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

/// Finds the tasks of one state that match some words: the oldest if they are unfinished, else the
/// newest. No index helps with words, so it goes in steps of a few milliseconds.
class TaskSearch {
 public:
  /// `state` stands in place of the selection's states. Each of `words` must be a task's id, or be
  /// in its name, group, job, command, parameters or tags, in any case of ASCII letters.
  TaskSearch(Selection selection, TaskState state, const std::vector<std::string>& words,
             std::size_t limit);

  void step(Store& store);
  [[nodiscard]] bool is_done() const { return is_done_; }

  /// So far.
  [[nodiscard]] const std::vector<TaskId>& found() const { return found_; }

 private:
  Selection selection_;
  std::string words_;
  std::size_t limit_;
  bool goes_down_;
  /// The next id to look at.
  TaskId next_;
  bool is_done_ = false;
  std::vector<TaskId> found_;
};

}  // namespace jobq::store
