#include <algorithm>

#include "base/command_line/arguments.hpp"
#include "clients/display/sweeps.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/pages/pieces.hpp"
#include "clients/web/pages/task_table.hpp"
#include "queue/store/read/workers.hpp"

namespace jobq::web {
namespace {

constexpr std::size_t most_pinned = 12;

/// The filters that have no control of their own, each with a link that lifts it.
List chips_of(const Url& url) {
  List chips;
  for (const auto& [name, lead] : {std::pair{"group", "In group "},
                                   {"parent", "Children of task "},
                                   {"after", "Depend on task "},
                                   {"before", "Dependencies of task "}}) {
    if (!url.text(name).empty()) {
      chips.push_back(
          {{"text", lead + brief(url.text(name), 60)}, {"url", url.without(name).str()}});
    }
  }
  return chips;
}

/// What the search form must send along, to keep the other choices.
List kept_by_search(const Url& url) {
  List kept;
  for (const char* name : {"state", "group", "parent", "after", "before", "sort", "children"}) {
    if (!url.text(name).empty()) {
      kept.push_back({{"name", name}, {"value", url.text(name)}});
    }
  }
  return kept;
}

std::vector<TaskId> sweeps_over(store::Store& store, const std::vector<TaskId>& tasks) {
  std::vector<TaskId> parents;
  for (const store::ViewRow& task : store::read_tasks(store, tasks)) {
    parents.push_back(task.integer("parent"));
  }
  std::vector<TaskId> sweeps;
  for (const store::ViewRow& parent : store::read_tasks(store, parents)) {
    if (display::is_sweep(parent)) {
      sweeps.push_back(parent.integer("id"));
    }
  }
  return sweeps;
}

/// Above the list go the task whose id was searched for, and on the front page the oldest running
/// tasks and their sweeps, which newer ones would push out of sight.
std::vector<store::ViewRow> pinned_tasks(const Visit& visit) {
  std::vector<TaskId> ids;
  if (const std::optional<TaskId> id = read_integer(visit.url.text("q"))) {
    ids = {*id};
  } else if (visit.url.str() == list_url().str()) {
    const store::Walk oldest_first{.newest_first = false};
    ids = store::find_tasks(visit.store, {.state = TaskState::running}, oldest_first, most_pinned)
              .ids;
    std::ranges::copy(sweeps_over(visit.store, ids), std::back_inserter(ids));
  }
  std::vector<store::ViewRow> tasks = store::read_tasks(visit.store, ids);
  std::ranges::reverse(tasks);
  return tasks;
}

}  // namespace

Page tasks_page(const Visit& visit) {
  const Url& url = visit.url;
  const store::TaskFilter filter{.group = url.text("group"),
                                 .parent = url.integer("parent"),
                                 .after = url.integer("after"),
                                 .before = url.integer("before"),
                                 .without_children = url.text("children") == "hide"};
  const TaskTable table(visit, filter, "-id");
  const store::StateCounts all = store::count_tasks(visit.store, {});
  const List chips = chips_of(table.first_page());
  const bool is_narrowed = !chips.empty() || filter.without_children || !url.text("q").empty();
  const auto summarise = [&](const store::ViewRow& task) { return task_summary(visit, task); };
  const std::vector<store::ViewRow> pinned = pinned_tasks(visit);
  List rows = list_of(pinned, summarise);
  const auto id_of = [](const store::ViewRow& task) { return task.integer("id"); };
  for (const store::ViewRow& task : table.tasks()) {
    if (std::ranges::count(pinned, id_of(task), id_of) == 0) {
      rows.push_back(summarise(task));
    }
  }
  const Url toggled = table.first_page().with("children", filter.without_children ? "" : "hide");
  return {.file = "tasks.html",
          .section = "tasks",
          .title = "Tasks",
          .data = {{"is_new_queue", all.empty()},
                   {"lacks_workers",
                    all.contains(TaskState::ready) && store::running_workers(visit.store).empty()},
                   {"tabs", table.state_tabs(is_narrowed ? std::nullopt : std::optional(all))},
                   {"search", url.text("q")},
                   {"kept", kept_by_search(url)},
                   {"chips", chips},
                   {"hides_children", filter.without_children},
                   {"children_url", toggled.str()},
                   {"headings",
                    {{"id", table.heading("ID", "-id")},
                     {"name", table.heading("Task", "name")},
                     {"state", table.heading("State", "state")},
                     {"started", table.heading("Started", "-started")},
                     {"duration", table.heading("Time", "-duration")}}},
                   {"rows", rows},
                   {"pinned", pinned.size()},
                   {"paging", table.paging()}}};
}

}  // namespace jobq::web
