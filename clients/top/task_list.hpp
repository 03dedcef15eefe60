#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "queue/store/read/search.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::top {

/// Which tasks are listed, and the cursor among them: running ones first, then the ready, waiting
/// and held, and then the ended, newest first.
class TaskList {
 public:
  static constexpr std::size_t most_of_a_state = 1000;

  /// `store` must outlive it.
  TaskList(store::Store& store, Selection selection)
      : store_(store), selection_(std::move(selection)) {}

  /// Words that name states choose those; TaskSearch has the others. The cursor goes to the top.
  void set_filter(std::string filter);
  [[nodiscard]] const std::string& filter() const { return filter_; }

  /// Takes a bounded time. While `is_searching`, call it again at once.
  void refresh();
  [[nodiscard]] bool is_searching() const { return !searches_.empty(); }

  /// Until the first move, even by 0, the cursor is on whichever task is first. Then it stays with
  /// its task.
  void move(int rows);
  void set_room(int rows);

  [[nodiscard]] std::optional<TaskId> selected() const;
  [[nodiscard]] std::span<const TaskId> in_view() const;
  [[nodiscard]] int cursor_in_view() const { return cursor_ - top_; }

  /// Of the whole queue.
  [[nodiscard]] const store::StateCounts& counts() const { return counts_; }
  /// "3 of 120", with a "+" if there are more than are listed.
  [[nodiscard]] std::string describe_position() const;

 private:
  [[nodiscard]] std::optional<store::TaskSearch> search_in(TaskState state) const;
  [[nodiscard]] bool is_search_due() const;
  void search();
  void gather_found();
  void arrange(std::vector<TaskId> ids);
  void scroll_to_cursor();

  store::Store& store_;
  Selection selection_;
  std::string filter_;
  store::StateCounts counts_;

  /// Of the tasks that are not running, which may be millions.
  std::map<TaskState, store::TaskSearch> searches_;
  std::vector<TaskId> found_;
  bool is_cut_ = false;
  store::StateCounts counts_at_search_;
  /// Unset until a search with this filter has finished.
  std::optional<Millis> searched_at_;
  std::chrono::microseconds search_cost_{0};

  std::vector<TaskId> ids_;
  std::optional<TaskId> chosen_;
  int cursor_ = 0;
  int top_ = 0;
  int room_ = 1;
};

}  // namespace jobq::top
