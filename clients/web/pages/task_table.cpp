#include "clients/web/pages/task_table.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "clients/web/pages/pieces.hpp"

namespace jobq::web {
namespace {

constexpr std::int64_t page_size = 50;
/// No index holds tasks by these values, so all that are sorted must be read.
constexpr std::int64_t most_sorted = 5000;
constexpr TaskId highest_id = TaskId{1} << 60;

std::string without_minus(const std::string& sort) {
  return sort.substr(sort.starts_with('-') ? 1 : 0);
}

store::TaskOrder order_named(const std::string& sort) {
  using enum store::TaskOrder::Key;
  const std::map<std::string, store::TaskOrder::Key> keys{
      {"name", name},         {"state", state}, {"started", started},
      {"duration", duration}, {"param", param}, {"score", score}};
  const std::string text = without_minus(sort);
  const std::size_t colon = text.find(':');
  const auto key = keys.find(text.substr(0, colon));
  if (key == keys.end()) {
    throw UsageError("cannot sort by " + quote(text) +
                     "; use id, name, state, started, duration, param:NAME or score:NAME");
  }
  return {.key = key->second, .name = text.substr(colon + 1), .descending = sort.starts_with('-')};
}

}  // namespace

TaskTable::TaskTable(const Visit& visit, store::TaskFilter filter, std::string default_sort)
    : visit_(visit), filter_(std::move(filter)), sort_(std::move(default_sort)) {
  if (const std::string sort = visit.url.text("sort"); !sort.empty()) {
    sort_ = sort;
  }
  const std::string state = visit.url.text("state");
  filter_.state = from_name<TaskState>(state);
  if (!state.empty() && !filter_.state) {
    throw UsageError("there is no state " + quote(state));
  }
  filter_.text = trim(visit.url.text("q"));

  const std::vector<TaskId> ids = without_minus(sort_) == "id" ? page_by_id() : page_by_value();
  tasks_ = store::read_tasks(visit.store, ids);
  std::ranges::sort(tasks_, {}, [&](const store::ViewRow& task) {
    return std::ranges::find(ids, task.integer("id")) - ids.begin();
  });
  if (first_page().str() != visit.url.str()) {
    paging_["first"] = first_page().str();
  }
}

std::vector<TaskId> TaskTable::page_by_id() {
  const store::Walk walk{.from = visit_.url.integer("from", 0, highest_id),
                         .newest_first = sort_ != "id"};
  store::Found found = store::find_tasks(visit_.store, filter_, walk, page_size);
  if (found.next) {
    paging_["next"] = first_page().with("from", found.next).str();
    if (std::ssize(found.ids) < page_size) {
      paging_["note"] = "Searched as far as task " + std::to_string(*found.next) +
                        ". The next page goes on from there.";
    }
  }
  // A search would take twice as long for it.
  if (walk.from && filter_.text.empty()) {
    const int back = walk.newest_first ? 1 : -1;
    const store::Walk backwards{.from = *walk.from - back, .newest_first = !walk.newest_first};
    const std::optional<TaskId> top =
        store::find_tasks(visit_.store, filter_, backwards, page_size).next;
    paging_["previous"] = (top ? first_page().with("from", *top + back) : first_page()).str();
  }
  return std::move(found.ids);
}

std::vector<TaskId> TaskTable::page_by_value() {
  const store::TaskOrder order = order_named(sort_);
  const std::int64_t skip = visit_.url.integer("skip", 0, most_sorted).value_or(0);
  const store::Found found = store::find_tasks(visit_.store, filter_, {}, most_sorted);
  std::vector<TaskId> ids = store::sort_tasks(visit_.store, found.ids, order);
  if (found.next) {
    paging_["note"] = "Only the newest " + grouped_digits(std::ssize(ids)) +
                      " are sorted. Narrow the list, or rank them all with 'jq best'.";
  }
  if (skip + page_size < std::ssize(ids)) {
    paging_["next"] = first_page().with("skip", skip + page_size).str();
  }
  if (skip > 0) {
    const Url first = first_page();
    paging_["previous"] = (skip > page_size ? first.with("skip", skip - page_size) : first).str();
  }
  ids.erase(ids.begin(), ids.begin() + std::min(skip, std::ssize(ids)));
  ids.resize(std::min<std::size_t>(ids.size(), page_size));
  return ids;
}

Data TaskTable::heading(std::string_view title, const std::string& key) const {
  const bool is_current = without_minus(key) == without_minus(sort_);
  const bool descends = sort_.starts_with('-');
  const std::string reversed = descends ? without_minus(sort_) : '-' + sort_;
  const char* direction = descends ? "descending" : "ascending";
  return {{"title", brief(title, 40)},
          {"url", first_page().with("sort", is_current ? reversed : key).str()},
          {"sort", is_current ? direction : "none"}};
}

Data TaskTable::state_tabs(const std::optional<store::StateCounts>& counts) const {
  List tabs;
  const auto add = [&](std::string_view state, std::int64_t count) {
    tabs.push_back({{"state", state},
                    {"count", counts ? grouped_digits(count) : ""},
                    {"is_empty", counts && count == 0},
                    {"url", first_page().with("state", state).str()},
                    {"is_current", visit_.url.text("state") == state}});
  };
  store::StateCounts known = counts.value_or(store::StateCounts());
  add("", store::total_of(known));
  using enum TaskState;
  for (const TaskState state :
       {running, ready, waiting, held, succeeded, failed, cancelled, skipped}) {
    add(name_of(state), known[state]);
  }
  return tabs;
}

}  // namespace jobq::web
