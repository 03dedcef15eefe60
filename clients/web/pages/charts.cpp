#include "clients/web/pages/charts.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "base/command_line/arguments.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "clients/display/task_summary.hpp"
#include "clients/web/pages/pieces.hpp"
#include "queue/model/metrics.hpp"
#include "queue/model/sample_names.hpp"
#include "queue/store/read/curves.hpp"
#include "queue/store/read/metrics.hpp"

namespace jobq::web {
namespace {

constexpr std::size_t most_charts = 12;
constexpr std::size_t longest_label = 42;
constexpr std::size_t most_points_in_a_curve = 1000;
constexpr std::size_t most_points_in_a_chart = 2400;
constexpr std::size_t points_on_a_page = 9600;
constexpr std::size_t least_points_in_a_curve = 100;

struct Sampled {
  std::string_view name;
  const char* title;
  const char* unit;
};

constexpr auto sampled = std::to_array<Sampled>({{gpu_util_sample, "GPU utilisation", "percent"},
                                                 {gpu_memory_sample, "GPU memory", "bytes"},
                                                 {cpu_sample, "CPU", "percent"},
                                                 {memory_sample, "Memory", "bytes"}});

Data chart_of(const Visit& visit, const ChartScope& scope, const std::string& name,
              std::string_view title, std::string_view unit, std::size_t among) {
  std::vector<std::string> ids;
  ids.reserve(scope.tasks.size());
  for (const TaskId task : scope.tasks) {
    ids.push_back(std::to_string(task));
  }
  const Url source = Url{.path = "/api/curves"}
                         .with("tasks", join(ids, ","))
                         .with("name", name)
                         .with("rank", scope.first_rank)
                         .with("among", static_cast<std::int64_t>(among));
  return {{"id", "chart-" + std::to_string(std::hash<std::string>()(name))},
          {"title", brief(title)},
          {"unit", unit},
          {"source", source.str()},
          {"version", scope.may_grow ? visit.store.clock().now().time_since_epoch().count() : 0}};
}

std::vector<TaskId> tasks_in(const Url& url) {
  std::vector<TaskId> tasks;
  for (const std::string& word : split(url.text("tasks"), ',')) {
    const std::optional<TaskId> task = read_integer(word);
    if (!task || tasks.size() == most_curves) {
      throw UsageError("'tasks' takes up to " + std::to_string(most_curves) + " ids, with commas");
    }
    tasks.push_back(*task);
  }
  return tasks;
}

/// JSON has no NaN and no infinity, so those go by their names.
Data y_of(const store::Curve::Point& point) {
  const auto name = non_finite_name(point.y);
  return name ? Data(*name) : Data(point.y);
}

}  // namespace

Data curve_data(const store::Curve& curve, const store::CurveRequest& request) {
  const char* axis = curve.is_by_step && !is_sample_name(request.name) ? "step" : "time";
  return {{"axis", axis},
          {"has_steps", curve.is_by_step},
          {"is_thinned", curve.is_thinned},
          {"x", list_of(curve.points, [](const store::Curve::Point& point) { return point.x; })},
          {"y", list_of(curve.points, y_of)}};
}

MetricCharts metric_charts(const Visit& visit, const ChartScope& scope) {
  const std::string from = visit.url.text("metric");
  std::set<std::string> all;
  for (const TaskId task : scope.tasks) {
    for (std::string& name :
         store::metric_names(visit.store, task, {.from = from, .limit = most_charts + 1})) {
      all.insert(std::move(name));
    }
  }
  std::vector names(all.begin(), all.end());
  const std::string next =
      names.size() > most_charts ? visit.url.with("metric", names[most_charts]).str() : "";
  names.resize(std::min(names.size(), most_charts));
  const auto chart = [&](const std::string& name) {
    return chart_of(visit, scope, name, name, "", names.size());
  };
  return {.names = names,
          .data = {{"charts", list_of(names, chart)},
                   {"first", from.empty() ? "" : visit.url.without("metric").str()},
                   {"next", next}}};
}

List sample_charts(const Visit& visit, const ChartScope& scope) {
  List charts;
  for (const auto& [sample, title, unit] : sampled) {
    const std::string name(sample);
    if (!store::curve_ranks(visit.store, scope.tasks.front(), name, scope.first_rank, 1).empty()) {
      charts.push_back(chart_of(visit, scope, name, title, unit, sampled.size()));
    }
  }
  return charts;
}

Data curves(const Visit& visit) {
  const Url& url = visit.url;
  const std::vector<TaskId> tasks = tasks_in(url);
  constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
  store::CurveRequest request{.name = url.text("name")};
  request.first_step = url.integer("first", lowest).value_or(request.first_step);
  request.last_step = url.integer("last", lowest).value_or(request.last_step);

  // The charts of a page share its points, until one is zoomed in.
  const auto charts =
      static_cast<std::size_t>(url.text("first").empty() ? url.small("among", 1).value_or(1) : 1);
  const std::size_t points = std::min(most_points_in_a_chart, points_on_a_page / charts);

  List all;
  const auto add = [&](TaskId task, int rank, const std::string& label, std::size_t colour,
                       std::size_t among) {
    request.task = task;
    request.rank = rank;
    request.most_points =
        std::clamp(points / among, least_points_in_a_curve, most_points_in_a_curve);
    if (const store::Curve curve = store::read_curve(visit.store, request); !curve.points.empty()) {
      Data& data = all.emplace_back(curve_data(curve, request));
      data["label"] = label;
      data["colour"] = colour % most_curves;
    }
  };
  if (tasks.size() == 1) {
    const int first = url.small("rank").value_or(0);
    std::vector<int> ranks =
        store::curve_ranks(visit.store, tasks[0], request.name, first, most_curves);
    if (ranks.empty()) {
      ranks = store::curve_ranks(visit.store, tasks[0], request.name, 0, most_curves);
    }
    for (const int rank : ranks) {
      add(tasks[0], rank, "rank " + std::to_string(rank), rank, ranks.size());
    }
    return all;
  }
  const std::vector<store::ViewRow> rows = store::read_tasks(visit.store, tasks);
  for (const store::ViewRow& task : rows) {
    const TaskId id = task.integer("id");
    add(id, 0, brief(display::label_among(task, rows), longest_label),
        std::ranges::find(tasks, id) - tasks.begin(), tasks.size());
  }
  return all;
}

}  // namespace jobq::web
