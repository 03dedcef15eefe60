#include "clients/top/task_list.hpp"

#include <algorithm>
#include <format>
#include <set>

#include "base/text.hpp"
#include "clients/top/cpu_watch.hpp"
#include "clients/top/window.hpp"

namespace jobq::top {
namespace {

/// Keys are read between two turns.
constexpr Millis longest_turn{40};

// A search rests for so many times its cost. If no count has changed, only an edit can matter.
constexpr int rest_after_changes = 20;
constexpr int rest_without_changes = 1000;

constexpr std::array other_states{TaskState::ready,     TaskState::waiting, TaskState::held,
                                  TaskState::succeeded, TaskState::failed,  TaskState::cancelled,
                                  TaskState::skipped};

}  // namespace

void TaskList::set_filter(std::string filter) {
  filter_ = std::move(filter);
  searches_.clear();
  searched_at_.reset();
  chosen_.reset();
  cursor_ = top_ = 0;
}

std::optional<store::TaskSearch> TaskList::search_in(TaskState state) const {
  std::vector<std::string> words;
  std::vector<TaskState> named;
  for (std::string& word : nonempty_parts(filter_, ' ')) {
    if (const auto name = from_name<TaskState>(lowercase(word))) {
      named.push_back(*name);
    } else {
      words.push_back(std::move(word));
    }
  }
  const auto allows = [&](const std::vector<TaskState>& states) {
    return states.empty() || std::ranges::count(states, state) > 0;
  };
  if (!counts_.contains(state) || !allows(named) || !allows(selection_.states)) {
    return std::nullopt;
  }
  return store::TaskSearch(selection_, state, words, most_of_a_state);
}

bool TaskList::is_search_due() const {
  const int rest = counts_ == counts_at_search_ ? rest_without_changes : rest_after_changes;
  return !searched_at_ || store_.clock().uptime() - *searched_at_ >= rest * search_cost_;
}

void TaskList::search() {
  if (searches_.empty()) {
    for (const TaskState state : other_states) {
      if (std::optional<store::TaskSearch> one = search_in(state)) {
        searches_.emplace(state, std::move(*one));
      }
    }
    counts_at_search_ = counts_;
    search_cost_ = {};
  }
  const CpuWatch watch;
  bool is_done = false;
  while (!is_done && watch.used() < longest_turn) {
    is_done = true;
    for (auto& [state, one] : searches_) {
      if (!one.is_done()) {
        one.step(store_);
        is_done = false;
      }
    }
  }
  search_cost_ += watch.used();
  // The first search shows what it has so far. During a later one, the old list is better.
  if (is_done || !searched_at_) {
    gather_found();
  }
  if (is_done) {
    searches_.clear();
    searched_at_ = store_.clock().uptime();
  }
}

void TaskList::gather_found() {
  found_.clear();
  is_cut_ = false;
  std::ptrdiff_t unfinished = 0;
  for (const TaskState state : other_states) {
    if (const auto one = searches_.find(state); one != searches_.end()) {
      const std::vector<TaskId>& ids = one->second.found();
      found_.insert(found_.end(), ids.begin(), ids.end());
      unfinished += has_ended(state) ? 0 : std::ssize(ids);
      is_cut_ =
          is_cut_ || (ids.size() == most_of_a_state && counts_at_search_[state] > std::ssize(ids));
    }
  }
  std::sort(found_.begin() + unfinished, found_.end(), std::greater());
}

void TaskList::refresh() {
  const store::Snapshot snapshot(store_.database());
  counts_ = store::count_tasks(store_, {});
  if (is_searching() || is_search_due()) {
    search();
  }
  std::vector<TaskId> ids;
  if (std::optional<store::TaskSearch> running = search_in(TaskState::running)) {
    while (!running->is_done()) {
      running->step(store_);
    }
    ids = running->found();
    is_cut_ = is_cut_ || ids.size() == most_of_a_state;
  }
  // A task may have changed its state between two turns of a search.
  std::set<TaskId> listed(ids.begin(), ids.end());
  std::ranges::copy_if(found_, std::back_inserter(ids),
                       [&](TaskId id) { return listed.insert(id).second; });
  arrange(std::move(ids));
}

// The list never scrolls by itself: a chosen task that would leave the view keeps its row.
void TaskList::arrange(std::vector<TaskId> ids) {
  ids_ = std::move(ids);
  if (chosen_ && store::ids_between(store_, *chosen_, *chosen_).empty()) {
    chosen_.reset();
  }
  if (chosen_) {
    const auto place = std::ranges::find(ids_, *chosen_);
    const auto row = static_cast<int>(place - ids_.begin());
    if (place != ids_.end() && row >= top_ && row < top_ + room_) {
      cursor_ = row;
    } else {
      std::erase(ids_, *chosen_);
      cursor_ = std::min(cursor_, static_cast<int>(ids_.size()));
      ids_.insert(ids_.begin() + cursor_, *chosen_);
    }
  }
  scroll_to_cursor();
}

void TaskList::move(int rows) {
  if (!searched_at_ && !is_searching()) {
    refresh();  // The list is still that of the filter before.
  }
  cursor_ += rows;
  scroll_to_cursor();
  chosen_ = selected();
}

void TaskList::set_room(int rows) {
  room_ = std::max(rows, 1);
  scroll_to_cursor();
}

void TaskList::scroll_to_cursor() {
  cursor_ = clamped_top(cursor_, ids_.size(), 1);
  top_ = clamped_top(std::clamp(top_, cursor_ - room_ + 1, cursor_), ids_.size(), room_);
}

std::optional<TaskId> TaskList::selected() const {
  return ids_.empty() ? std::nullopt : std::optional(ids_.at(static_cast<std::size_t>(cursor_)));
}

std::span<const TaskId> TaskList::in_view() const {
  const auto rest = std::span(ids_).subspan(static_cast<std::size_t>(top_));
  return rest.first(std::min(rest.size(), static_cast<std::size_t>(room_)));
}

std::string TaskList::describe_position() const {
  if (is_searching() && !searched_at_) {
    return "searching";
  }
  return ids_.empty() ? ""
                      : std::format("{} of {}{}", cursor_ + 1, ids_.size(), is_cut_ ? "+" : "");
}

}  // namespace jobq::top
