#include <algorithm>
#include <map>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/web/pages/charts.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/pages/pieces.hpp"
#include "clients/web/pages/task_table.hpp"
#include "queue/store/read/metrics.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::web {
namespace {

constexpr std::size_t groups_on_a_page = 50;
constexpr std::size_t most_columns = 12;
constexpr std::size_t sampled_at_each_end = 50;

void add_column(std::vector<std::string>& columns, const std::string& name) {
  if (columns.size() < most_columns && std::ranges::count(columns, name) == 0) {
    columns.push_back(name);
  }
}

struct Columns {
  /// The parameters that differ between tasks, and those that do not.
  std::vector<std::string> params;
  JsonValue shared = JsonValue::object();
  std::vector<std::string> scores;
};

/// From both ends of the group as well as the page, so that sorting and paging seldom change them.
Columns choose_columns(const Visit& visit, const std::string& group,
                       const std::vector<store::ViewRow>& page) {
  store::Store& store = visit.store;
  std::vector<store::ViewRow> tasks;
  for (const bool newest_first : {false, true}) {
    const store::Found end = store::find_tasks(store, {.group = group},
                                               {.newest_first = newest_first}, sampled_at_each_end);
    std::ranges::move(store::read_tasks(store, end.ids), std::back_inserter(tasks));
  }
  tasks.insert(tasks.end(), page.begin(), page.end());

  std::map<std::string, std::map<std::string, std::size_t>> values;
  for (const store::ViewRow& task : tasks) {
    const JsonValue params = display::shown_params(task);
    for (const JsonValue& param : params.items) {
      ++values[param.key][param.word()];
    }
  }
  Columns columns;
  for (const store::ViewRow& task : tasks) {
    const JsonValue params = display::shown_params(task);
    for (const JsonValue& param : params.items) {
      if (values[param.key].begin()->second < tasks.size()) {
        add_column(columns.params, param.key);
      } else if (&task == tasks.data()) {
        columns.shared.items.push_back(param);
      }
    }
    const JsonValue& result = task["result"];
    for (const JsonValue& member : result.items) {
      if (!member.is_container()) {
        add_column(columns.scores, member.key);
      }
    }
  }
  return columns;
}

Data score_of(store::Store& store, TaskId task, const JsonValue& result, const std::string& name) {
  if (const JsonValue* value = result.find(name)) {
    const std::optional<double> number = store::number_of(*value);
    return {{"text", number ? display::format_number(number) : brief(value->word(), 40)},
            {"is_final", true}};
  }
  return {{"text", display::format_number(store::last_value(store.database(), task, name))},
          {"is_final", false}};
}

Data group_row(const Visit& visit, const store::ViewRow& task, const Columns& columns,
               const std::vector<TaskId>& drawn) {
  Data row = task_summary(visit, task);
  row["name"] = brief(task.text("name"), 60);
  const auto curve = std::ranges::find(drawn, task.integer("id"));
  row["colour"] = curve == drawn.end() ? "" : std::to_string(curve - drawn.begin());
  row["params"] = list_of(columns.params, [&](const std::string& name) {
    const JsonValue* value = task["params"].find(name);
    return value ? brief(value->word(), 40) : "";
  });
  row["scores"] = list_of(columns.scores, [&](const std::string& name) {
    return score_of(visit.store, task.integer("id"), task["result"], name);
  });
  return row;
}

}  // namespace

Page groups_page(const Visit& visit) {
  const std::string from = visit.url.text("from");
  std::vector<std::string> names = store::group_names(visit.store, from, groups_on_a_page + 1);
  const bool has_more = names.size() > groups_on_a_page;
  names.resize(std::min(names.size(), groups_on_a_page));
  const auto row_of = [&](const std::string& name) -> Data {
    const store::StateCounts counts = store::count_group(visit.store, name);
    return {{"name", name},
            {"url", group_url(name).str()},
            {"total", grouped_digits(store::total_of(counts))},
            {"shares", state_shares(counts, group_url(name))}};
  };
  return {.file = "groups.html",
          .section = "groups",
          .title = "Groups",
          .data = {{"groups", list_of(names, row_of)},
                   {"paging",
                    {{"first", from.empty() ? "" : visit.url.path},
                     {"previous", ""},
                     {"next", has_more ? visit.url.with("from", names.back()).str() : ""},
                     {"note", ""}}}}};
}

Page group_page(const Visit& visit) {
  store::Store& store = visit.store;
  const std::string group = visit.url.text("name");
  const store::StateCounts counts = store::count_group(store, group);
  if (counts.empty()) {
    throw UsageError("no task is in the group " + quote(group));
  }
  const TaskTable table(visit, {.group = group}, "id");
  ChartScope scope{.may_grow = has_unfinished(counts)};
  for (const store::ViewRow& task : table.tasks()) {
    if (task.integer("attempts") > 0 && scope.tasks.size() < most_curves) {
      scope.tasks.push_back(task.integer("id"));
    }
  }
  MetricCharts metrics = metric_charts(visit, scope);
  Columns columns = choose_columns(visit, group, table.tasks());
  for (const std::string& name : metrics.names) {
    add_column(columns.scores, name);
  }
  if (metrics.names.empty()) {
    scope.tasks.clear();
  }
  const auto headings = [&](const std::vector<std::string>& names, const std::string& kind) {
    return list_of(names,
                   [&](const std::string& name) { return table.heading(name, kind + name); });
  };
  const auto row_of = [&](const store::ViewRow& task) {
    return group_row(visit, task, columns, scope.tasks);
  };
  return {.file = "group.html",
          .section = "groups",
          .title = brief(group),
          .data = {{"shares", state_shares(counts, group_url(group))},
                   {"shared", brief(display::describe_pairs(columns.shared), 400)},
                   {"list_url", list_url().with("group", group).str()},
                   {"tabs", table.state_tabs(counts)},
                   {"metrics", std::move(metrics.data)},
                   {"drawn", scope.tasks.size()},
                   {"headings",
                    {{"id", table.heading("Task", "id")},
                     {"state", table.heading("State", "state")},
                     {"params", headings(columns.params, "param:")},
                     {"scores", headings(columns.scores, "score:")},
                     {"duration", table.heading("Time", "-duration")}}},
                   {"rows", list_of(table.tasks(), row_of)},
                   {"paging", table.paging()}}};
}

}  // namespace jobq::web
