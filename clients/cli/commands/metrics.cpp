#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <set>

#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/display/metric_formats.hpp"
#include "clients/cli/selection_options.hpp"
#include "queue/model/sample_names.hpp"
#include "queue/store/read/tasks.hpp"

namespace jobq::cli {
namespace {

/// The operands are ids, and then names. A metric of the first task may be named like an id.
std::vector<std::string> take_metric_names(Arguments& arguments, Context& context) {
  std::vector<std::string>& words = arguments.operands;
  const std::optional<TaskId> first = words.size() > 1 ? read_integer(words.front()) : std::nullopt;
  const std::vector<std::string> known =
      first ? store::metric_names(context.store(), *first) : std::vector<std::string>();
  const auto is_name = [&](const std::string& word) {
    return word.find_first_not_of("0123456789,- \n") != std::string::npos ||
           (&word != words.data() && std::ranges::count(known, word) > 0);
  };
  const auto start = std::ranges::find_if(words, is_name);
  std::vector<std::string> names(start, words.end());
  words.erase(start, words.end());
  return names;
}

void require_metrics(store::Store& store, const std::vector<TaskId>& tasks,
                     const std::vector<std::string>& names) {
  std::set<std::string> known;
  for (const std::string& name : names) {
    for (auto task = tasks.begin(); task != tasks.end() && !known.contains(name); ++task) {
      std::ranges::move(store::metric_names(store, *task, {.with_samples = true}),
                        std::inserter(known, known.end()));
    }
    if (!known.contains(name)) {
      const std::string others = known.empty() ? "none" : join({known.begin(), known.end()}, ", ");
      throw UserError(
          tasks.size() == 1
              ? std::format("task {} has no metric {}; it has {}", tasks[0], quote(name), others)
              : std::format("no selected task has the metric {}; they have {}", quote(name),
                            others));
    }
  }
}

/// Samples of memory, for people, who would otherwise get 2.80234e+08.
void scale_bytes(std::vector<Series>& metrics) {
  constexpr double mebibyte = 1 << 20;
  std::map<std::string, double> peaks;
  for (const Series& metric : metrics) {
    if (metric.name == memory_sample || metric.name.starts_with(gpu_memory_sample)) {
      const double peak = std::ranges::max(metric.points, {}, &store::MetricPoint::value).value;
      peaks[metric.name] = std::max(peaks[metric.name], peak);
    }
  }
  for (Series& metric : metrics) {
    if (const auto peak = peaks.find(metric.name); peak != peaks.end()) {
      const bool is_large = peak->second >= 1024 * mebibyte;
      metric.name += is_large ? " (GiB)" : " (MiB)";
      for (store::MetricPoint& point : metric.points) {
        point.value = std::round(100 * point.value / (is_large ? 1024 * mebibyte : mebibyte)) / 100;
      }
    }
  }
}

void print_for_people(store::Store& store, const std::vector<TaskId>& tasks,
                      const SeriesOfTask& read, const Arguments& arguments) {
  const std::size_t most = arguments.has("plot") ? most_compared_curves : tasks.size();
  std::vector<Series> all;
  std::vector<TaskId> shown;
  auto next = tasks.begin();
  for (; next != tasks.end() && shown.size() < most; ++next) {
    if (std::vector<Series> more = read(*next); !more.empty()) {
      std::ranges::move(more, std::back_inserter(all));
      shown.push_back(*next);
    }
  }
  scale_bytes(all);
  const Screen screen = Screen::of(Stream::out);
  if (all.empty()) {
    note((tasks.size() == 1 ? std::format("task {} has reported no metrics", tasks[0])
                            : "no selected task has reported metrics") +
         (arguments.has("rank") ? " from rank " + arguments.text("rank") : ""));
  } else if (!arguments.has("plot")) {
    print_metric_table(all, tasks.size() > 1, screen);
  } else if (tasks.size() == 1) {
    print_metric_curves(all, screen);
  } else {
    print_compared_curves(all, store::read_tasks(store, shown), screen);
  }
  if (next != tasks.end()) {
    note(std::format("drawing {} of {} tasks; 'jq best --top {}' gives the ids of the best",
                     shown.size(), tasks.size(), most));
  }
}

int metrics(const Arguments& given, Context& context) {
  given.refuse_together("json", "csv");
  given.refuse_together("json", "plot");
  given.refuse_together("csv", "plot");
  const std::optional<int> rank = given.integer("rank", 0);
  Arguments arguments = given;
  const std::vector<std::string> names = take_metric_names(arguments, context);
  const Selection selection = require_selection(arguments, context);
  store::Store& store = context.store();
  const std::vector<TaskId> tasks = store::read_ids(store, selection);
  if (tasks.empty()) {
    throw UsageError("no task matches; 'jq list' shows the tasks");
  }
  require_metrics(store, tasks, names);

  const store::NameFilter unnamed{.with_samples = arguments.has("json") || arguments.has("csv")};
  const auto read = [&](TaskId task) {
    std::vector<Series> all;
    for (const std::string& name :
         names.empty() ? store::metric_names(store, task, unnamed) : names) {
      Series metric{.task = task, .name = name, .points = store::read_metric(store, task, name)};
      std::erase_if(metric.points,
                    [&](const store::MetricPoint& point) { return rank && point.rank != rank; });
      if (!metric.points.empty()) {
        all.push_back(std::move(metric));
      }
    }
    return all;
  };
  if (arguments.has("json")) {
    print_metric_json(tasks, read);
  } else if (arguments.has("csv")) {
    print_metric_csv(tasks, read);
  } else {
    print_for_people(store, tasks, read, arguments);
  }
  return 0;
}

}  // namespace

Command metrics_command() {
  return {.syntax = {.name = "metrics",
                     .summary = "print the metrics of tasks, or draw them",
                     .details = "The table and the curves leave out the worker's sys/ samples "
                                "unless they are named. Up to ten tasks share a chart, each with "
                                "its lowest rank.",
                     .operands = {.usage = "[ID...] [NAME...]", .most = any_number},
                     .options = selection_options() +
                                Options{{"plot", "", "draw a chart of each metric", 'p'},
                                        {"rank", "R", "only what this rank reported"},
                                        {"csv", "", "print CSV, a point on each line"},
                                        json_option()},
                     .examples = {{"jq metrics 7 loss --plot", "The loss curve"},
                                  {"jq metrics --group sweep loss --plot",
                                   "Those of a group, together"},
                                  {"jq metrics 7 --csv >metrics.csv", "All of them, for pandas"}}},
          .run = metrics};
}

}  // namespace jobq::cli
