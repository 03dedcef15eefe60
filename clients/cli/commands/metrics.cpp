#include <algorithm>
#include <cmath>
#include <format>

#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/display/metric_formats.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/model/sample_names.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

bool is_for_people(const Arguments& arguments) {
  return !arguments.has("json") && !arguments.has("csv");
}

std::vector<std::string> chosen_names(store::Store& store, TaskId task,
                                      const Arguments& arguments) {
  if (arguments.operands.size() == 1) {
    return store::metric_names(store, task, {.with_samples = !is_for_people(arguments)});
  }
  const std::vector<std::string> known = store::metric_names(store, task, {.with_samples = true});
  std::vector<std::string> names(arguments.operands.begin() + 1, arguments.operands.end());
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      throw UserError(std::format("task {} has no metric {}; it has {}", task, quote(name),
                                  known.empty() ? "none" : join(known, ", ")));
    }
  }
  return names;
}

/// A sample of memory, for people, who would otherwise get 2.80234e+08.
void scale_bytes(Series& metric) {
  if (metric.name != memory_sample && !metric.name.starts_with(gpu_memory_sample)) {
    return;
  }
  constexpr double mebibyte = 1 << 20;
  const double peak = std::ranges::max(metric.points, {}, &store::MetricPoint::value).value;
  const bool is_large = peak >= 1024 * mebibyte;
  metric.name += is_large ? " (GiB)" : " (MiB)";
  for (store::MetricPoint& point : metric.points) {
    point.value = std::round(100 * point.value / (is_large ? 1024 * mebibyte : mebibyte)) / 100;
  }
}

int metrics(const Arguments& arguments, Context& context) {
  arguments.refuse_together("json", "csv");
  arguments.refuse_together("json", "plot");
  arguments.refuse_together("csv", "plot");
  const TaskId task = read_task_id(arguments.operands[0]);
  const std::optional<int> rank = arguments.integer("rank", 0);
  store::Store& store = context.store();
  store::read_task(store, task);

  std::vector<Series> all;
  for (const std::string& name : chosen_names(store, task, arguments)) {
    Series metric{.name = name, .points = store::read_metric(store, task, name)};
    std::erase_if(metric.points,
                  [&](const store::MetricPoint& point) { return rank && point.rank != rank; });
    if (!metric.points.empty()) {
      all.push_back(std::move(metric));
    }
  }
  if (is_for_people(arguments)) {
    std::ranges::for_each(all, scale_bytes);
  }
  if (arguments.has("json")) {
    print_metric_json(task, all);
  } else if (arguments.has("csv")) {
    print_metric_csv(task, all);
  } else if (all.empty()) {
    note(std::format("task {} has reported no metrics{}", task,
                     rank ? std::format(" from rank {}", *rank) : ""));
  } else if (arguments.has("plot")) {
    print_metric_curves(all, Screen::of(Stream::out));
  } else {
    print_metric_table(all, Screen::of(Stream::out));
  }
  return 0;
}

}  // namespace

Command metrics_command() {
  return {.syntax = {.name = "metrics",
                     .summary = "print a task's metrics, or draw them",
                     .details = "The table and the curves leave out the worker's sys/ samples "
                                "unless they are named.",
                     .operands = {.usage = "ID [NAME...]", .least = 1, .most = any_number},
                     .options = {{"plot", "", "draw a curve of each", 'p'},
                                 {"rank", "R", "only what this rank reported"},
                                 {"csv", "", "print CSV, a point on each line"},
                                 json_option()},
                     .examples = {{"jq metrics 7 loss --plot", "The loss curve"},
                                  {"jq metrics 7 --csv >metrics.csv", "All of them, for pandas"}}},
          .run = metrics};
}

}  // namespace jobq::cli
