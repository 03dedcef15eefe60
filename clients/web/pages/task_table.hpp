#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "clients/web/pages/pages.hpp"
#include "queue/store/read/listing.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::web {

/// The tasks that an address asks for with `state`, `q`, `sort`, and `from` or `skip`.
class TaskTable {
 public:
  /// `default_sort` is "id" or "-id".
  TaskTable(const Visit& visit, store::TaskFilter filter, std::string default_sort);

  [[nodiscard]] const std::vector<store::ViewRow>& tasks() const { return tasks_; }

  /// For paging.html.
  [[nodiscard]] const Data& paging() const { return paging_; }

  /// For heading.html. `key` is a value of `sort`, with a minus if the first click is to descend.
  [[nodiscard]] Data heading(std::string_view title, const std::string& key) const;

  /// For tabs.html. Without `counts`, the tabs have no numbers.
  [[nodiscard]] Data state_tabs(const std::optional<store::StateCounts>& counts) const;

  /// The same tasks in the same order, from their start.
  [[nodiscard]] Url first_page() const { return visit_.url.without("from").without("skip"); }

 private:
  std::vector<TaskId> page_by_id();
  std::vector<TaskId> page_by_value();

  const Visit& visit_;
  store::TaskFilter filter_;
  std::string sort_;
  std::vector<store::ViewRow> tasks_;
  Data paging_{{"first", ""}, {"previous", ""}, {"next", ""}, {"note", ""}};
};

}  // namespace jobq::web
