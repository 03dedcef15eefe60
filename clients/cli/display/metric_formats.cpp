#include "clients/cli/display/metric_formats.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "base/terminal/chart.hpp"
#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "base/terminal/text.hpp"
#include "clients/cli/display/csv.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/task_summary.hpp"

namespace jobq::cli {
namespace {

std::string step_text(std::optional<std::int64_t> step) {
  return step ? std::to_string(*step) : "";
}

using Points = std::span<const store::MetricPoint>;

Points of_first_rank(Points points) {
  return {points.begin(),
          std::ranges::upper_bound(points, points.front().rank, {}, &store::MetricPoint::rank)};
}

/// Points without a step come first. They are drawn, by their number, only if all are so.
bool has_steps(Points points) {
  return points.back().step.has_value();
}

ChartCurve chart_curve(Points points) {
  ChartCurve curve;
  for (const store::MetricPoint& point : points) {
    if (point.step || !has_steps(points)) {
      const std::int64_t x = point.step.value_or(std::ssize(curve.points) + 1);
      curve.points.push_back({.x = static_cast<double>(x), .y = point.value});
    }
  }
  return curve;
}

std::string describe_last(const ChartCurve& curve) {
  const auto not_finite = std::ranges::count_if(
      curve.points, [](const ChartPoint& point) { return !std::isfinite(point.y); });
  return "last " + display::format_number(curve.points.back().y) +
         (not_finite > 0 ? std::format(", {} not finite", not_finite) : "");
}

void print_curve(const std::string& title, Points points, const Screen& screen) {
  const ChartCurve curve = chart_curve(points);
  print(std::format("{} by {}: {}\n{}", screen.paint(Colour::bold, printable(title)),
                    has_steps(points) ? "step" : "report", describe_last(curve),
                    draw_chart({&curve, 1}, screen, 10)));
}

std::set<std::string> names_among(const std::vector<Series>& metrics) {
  std::set<std::string> names;
  for (const Series& metric : metrics) {
    names.insert(metric.name);
  }
  return names;
}

/// One run that has diverged would flatten all the others.
bool needs_log_scale(const std::vector<ChartCurve>& curves) {
  double least = INFINITY;
  double most = 0;
  for (const ChartCurve& curve : curves) {
    for (const ChartPoint& point : curve.points) {
      if (std::isfinite(point.y)) {
        least = std::min(least, point.y);
        most = std::max(most, point.y);
      }
    }
  }
  return least > 0 && most > 100 * least;
}

void print_comparison(const std::string& name, const std::vector<Series>& metrics,
                      const std::vector<store::ViewRow>& tasks, const Screen& screen) {
  constexpr std::array colours{Colour::cyan, Colour::yellow, Colour::green, Colour::red,
                               Colour::plain};
  std::vector<ChartCurve> curves;
  std::string legend;
  bool is_by_step = false;
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    const auto metric = std::ranges::find_if(metrics, [&](const Series& one) {
      return one.name == name && one.task == tasks[index].integer("id");
    });
    if (metric == metrics.end()) {
      continue;
    }
    const Points points = of_first_rank(metric->points);
    is_by_step = is_by_step || has_steps(points);
    ChartCurve& curve = curves.emplace_back(chart_curve(points));
    curve.colour = colours.at(index % colours.size());
    curve.mark = static_cast<char>('a' + index);
    const std::string last = " (" + describe_last(curve) + ")";
    const std::size_t room =
        std::max(screen.width.value_or(200), last.size() + 16) - last.size() - 4;
    legend +=
        std::format("  {} {}{}\n", screen.paint(curve.colour, std::string(1, curve.mark)),
                    shortened(printable(display::label_among(tasks[index], tasks)), room), last);
  }
  const bool is_log = needs_log_scale(curves);
  print(std::format("{} by {}{}\n", screen.paint(Colour::bold, printable(name)),
                    is_by_step ? "step" : "report", is_log ? ", on a log scale" : "") +
        draw_chart(curves, screen, 16, is_log ? ChartScale::logarithmic : ChartScale::linear) +
        legend);
}

}  // namespace

void print_metric_table(const std::vector<Series>& metrics, bool names_tasks,
                        const Screen& screen) {
  std::vector<Column> columns{{.title = "TASK", .align_right = true},
                              {.title = "RANK", .align_right = true},
                              {.title = "STEP", .align_right = true}};
  std::map<std::string, std::size_t> places;
  // The last part tells apart the points of one metric that have the same step, or none.
  using Key = std::tuple<TaskId, int, std::optional<std::int64_t>, int>;
  std::map<Key, std::vector<Cell>> rows;
  bool has_ranks = false;
  for (const Series& metric : metrics) {
    const auto [place, is_new] = places.try_emplace(metric.name, columns.size());
    if (is_new) {
      columns.push_back({.title = metric.name, .align_right = true, .shrinks_to = 12});
    }
    Key previous{metric.task, -1, std::nullopt, 0};
    for (const store::MetricPoint& point : metric.points) {
      const auto [task, rank, step, repeat] = previous;
      previous = {task, point.rank, point.step,
                  rank == point.rank && step == point.step ? repeat + 1 : 0};
      rows[previous].resize(columns.size());
      rows[previous][place->second].text = display::format_number(point.value);
      has_ranks = has_ranks || point.rank > 0;
    }
  }
  Table table(std::move(columns), screen);
  for (auto& [key, cells] : rows) {
    cells[0].text = names_tasks ? std::to_string(std::get<0>(key)) : "";
    cells[1].text = has_ranks ? std::to_string(std::get<1>(key)) : "";
    cells[2].text = step_text(std::get<2>(key));
    table.add(std::move(cells));
  }
  print(table.render());
  if (table.overflows()) {
    note(std::format("not all {} metrics fit the terminal; name those you want, or use --csv",
                     places.size()));
  }
}

void print_metric_curves(const std::vector<Series>& metrics, const Screen& screen) {
  bool first = true;
  for (const Series& metric : metrics) {
    for (Points rest(metric.points); !rest.empty();) {
      const int rank = rest.front().rank;
      const Points points = of_first_rank(rest);
      print(std::exchange(first, false) ? "" : "\n");
      print_curve(
          metric.name + (metric.points.back().rank > 0 ? std::format(" of rank {}", rank) : ""),
          points, screen);
      rest = rest.subspan(points.size());
    }
  }
}

void print_compared_curves(const std::vector<Series>& metrics,
                           const std::vector<store::ViewRow>& tasks, const Screen& screen) {
  bool first = true;
  for (const std::string& name : names_among(metrics)) {
    print(std::exchange(first, false) ? "" : "\n");
    print_comparison(name, metrics, tasks, screen);
  }
}

void print_metric_csv(const std::vector<TaskId>& tasks, const SeriesOfTask& read) {
  print("task,attempt,rank,step,name,value,at\n");
  for (const TaskId task : tasks) {
    for (const Series& metric : read(task)) {
      const std::string name = csv_field(metric.name);
      std::string lines;
      for (const store::MetricPoint& point : metric.points) {
        lines += std::format("{},{},{},{},{},{},{}\n", task, point.attempt, point.rank,
                             step_text(point.step), name, store::json_number(point.value).text,
                             point.at);
      }
      print(lines);
    }
  }
}

void print_metric_json(const std::vector<TaskId>& tasks, const SeriesOfTask& read) {
  JsonArrayPrinter array;
  for (const TaskId task : tasks) {
    for (const Series& metric : read(task)) {
      for (const store::MetricPoint& point : metric.points) {
        array.add(json_object({{"task", json_integer(task)},
                               {"attempt", json_integer(point.attempt)},
                               {"rank", json_integer(point.rank)},
                               {"step", point.step ? json_integer(*point.step) : JsonValue()},
                               {"name", JsonValue::string(metric.name)},
                               {"value", store::json_number(point.value)},
                               {"at", JsonValue::string(point.at)}}));
      }
    }
  }
  array.finish();
}

}  // namespace jobq::cli
