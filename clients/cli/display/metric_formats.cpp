#include "clients/cli/display/metric_formats.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <span>
#include <tuple>

#include "base/terminal/chart.hpp"
#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "base/terminal/text.hpp"
#include "clients/cli/display/csv.hpp"
#include "clients/display/formats.hpp"

namespace jobq::cli {
namespace {

std::string step_text(std::optional<std::int64_t> step) {
  return step ? std::to_string(*step) : "";
}

void print_curve(const std::string& title, std::span<const store::MetricPoint> points,
                 const Screen& screen) {
  // Points without a step come first. They are drawn, by their number, only if all are so.
  const bool has_steps = points.back().step.has_value();
  std::vector<ChartPoint> curve;
  std::int64_t not_finite = 0;
  for (const store::MetricPoint& point : points) {
    if (point.step || !has_steps) {
      curve.push_back(
          {.x = static_cast<double>(point.step.value_or(std::ssize(curve) + 1)), .y = point.value});
      not_finite += std::isfinite(point.value) ? 0 : 1;
    }
  }
  print(std::format("{} by {}: last {}{}\n{}", screen.paint(Colour::bold, printable(title)),
                    has_steps ? "step" : "report", display::format_number(points.back().value),
                    not_finite > 0 ? std::format(", {} not finite", not_finite) : "",
                    draw_chart(curve, std::min<std::size_t>(screen.width.value_or(80), 120), 10)));
}

}  // namespace

void print_metric_table(const std::vector<Series>& metrics, const Screen& screen) {
  std::vector<Column> columns{{.title = "RANK", .align_right = true},
                              {.title = "STEP", .align_right = true}};
  // The last part tells apart the points of one metric that have the same step, or none.
  using Key = std::tuple<int, std::optional<std::int64_t>, int>;
  std::map<Key, std::vector<Cell>> rows;
  for (const Series& metric : metrics) {
    columns.push_back({.title = metric.name, .align_right = true, .shrinks_to = 12});
    Key previous{-1, std::nullopt, 0};
    for (const store::MetricPoint& point : metric.points) {
      const auto [rank, step, repeat] = previous;
      previous = {point.rank, point.step,
                  rank == point.rank && step == point.step ? repeat + 1 : 0};
      rows[previous].resize(columns.size());
      rows[previous].back().text = display::format_number(point.value);
    }
  }
  const bool has_ranks = !rows.empty() && std::get<0>(rows.rbegin()->first) > 0;
  Table table(std::move(columns), screen);
  for (auto& [key, cells] : rows) {
    cells[0].text = has_ranks ? std::to_string(std::get<0>(key)) : "";
    cells[1].text = step_text(std::get<1>(key));
    table.add(std::move(cells));
  }
  print(table.render());
  if (table.overflows()) {
    note(std::format("not all {} metrics fit the terminal; name those you want, or use --csv",
                     metrics.size()));
  }
}

void print_metric_curves(const std::vector<Series>& metrics, const Screen& screen) {
  bool first = true;
  for (const Series& metric : metrics) {
    for (std::span rest(metric.points); !rest.empty();) {
      const int rank = rest.front().rank;
      const std::span points(rest.begin(),
                             std::ranges::upper_bound(rest, rank, {}, &store::MetricPoint::rank));
      print(std::exchange(first, false) ? "" : "\n");
      print_curve(
          metric.name + (metric.points.back().rank > 0 ? std::format(" of rank {}", rank) : ""),
          points, screen);
      rest = rest.subspan(points.size());
    }
  }
}

void print_metric_csv(TaskId task, const std::vector<Series>& metrics) {
  print("task,attempt,rank,step,name,value,at\n");
  for (const Series& metric : metrics) {
    const std::string name = csv_field(metric.name);
    std::string lines;
    for (const store::MetricPoint& point : metric.points) {
      lines +=
          std::format("{},{},{},{},{},{},{}\n", task, point.attempt, point.rank,
                      step_text(point.step), name, store::json_number(point.value).text, point.at);
    }
    print(lines);
  }
}

void print_metric_json(TaskId task, const std::vector<Series>& metrics) {
  JsonArrayPrinter array;
  for (const Series& metric : metrics) {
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
  array.finish();
}

}  // namespace jobq::cli
