#include "clients/top/workers.hpp"

#include <format>
#include <map>

#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/task_summary.hpp"
#include "clients/top/figures.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::top {
namespace {

Span tasks_on(store::Store& store, const store::WorkerView& worker, const std::string& gpu) {
  const std::vector<TaskId> holders = worker.tasks_on(gpu);
  std::vector<std::string> names;
  for (const store::ViewRow& task : store::read_tasks(store, holders)) {
    names.push_back(holders.size() > 1 && !task.has("name")
                        ? task.text("id")
                        : task.text("id") + ' ' + display::name_or_program(task));
  }
  if (!names.empty()) {
    return {join(names, ", ")};
  }
  if (worker.condition() != "live") {
    return {"its worker is " + worker.condition(), Colour::yellow};
  }
  return worker.unavailable_gpus.contains(gpu)
             ? Span{worker.unavailable_gpus.at(gpu), Colour::yellow}
             : Span{"free", Colour::dim};
}

}  // namespace

Line summarise_workers(const std::vector<store::WorkerView>& workers) {
  if (workers.empty()) {
    return {{"no worker", Colour::yellow}};
  }
  std::int64_t cpus = 0;
  std::int64_t busy_cpus = 0;
  double busy_gpu_millis = 0;
  std::map<std::string, int> troubles;
  for (const store::WorkerView& worker : workers) {
    cpus += worker.row.integer("cpus");
    ++troubles[worker.condition()];
    busy_cpus += worker.busy_cpus;
    busy_gpu_millis += worker.busy_gpu_millis;
  }
  troubles.erase("live");
  Line line{{counted(std::ssize(workers), "worker")}};
  for (const auto& [trouble, count] : troubles) {
    line.push_back({std::format(" ({} {})", count, trouble), Colour::yellow});
  }
  line.push_back({std::format(", {}/{} CPUs", busy_cpus, cpus)});
  if (const std::size_t gpus = count_gpus(workers); gpus > 0) {
    line.push_back(
        {std::format(", {}/{} GPUs", display::format_number(busy_gpu_millis / whole_gpu), gpus)});
  }
  return line;
}

std::size_t count_gpus(const std::vector<store::WorkerView>& workers) {
  std::size_t count = 0;
  for (const store::WorkerView& worker : workers) {
    count += worker.row["devices"].items.size();
  }
  return count;
}

std::vector<Column> gpu_columns() {
  return {{.title = "WORKER", .shrinks_to = 8},
          {.title = "GPU", .align_right = true, .shrinks_to = 8},
          {.title = "MODEL", .shrinks_to = 24, .drop_order = 2},
          {.title = "UTIL", .shrinks_to = 4},
          {.title = "VRAM", .align_right = true, .drop_order = 1},
          {.title = "TASKS", .shrinks_to = 10}};
}

std::vector<Line> gpu_rows(store::Store& store, const std::vector<store::WorkerView>& workers,
                           int first, int count) {
  std::vector<Line> rows;
  for (const store::WorkerView& worker : workers) {
    std::optional<std::map<std::string, store::Usage>> samples;
    for (const JsonValue& device : worker.row["devices"].items) {
      if (first-- > 0 || std::ssize(rows) >= count) {
        continue;
      }
      if (!samples) {
        samples = store::gpu_usage(store, worker.row.integer("id"));
      }
      const std::string& id = device.find("id")->text;
      const store::Usage usage = (*samples)[id];
      rows.push_back({{worker.row.text("name")},
                      {id},
                      {device.find("model")->text},
                      usage.gpu_util ? Span{padded_percent(usage.gpu_util), Colour::green,
                                            *usage.gpu_util / 100}
                                     : Span(),
                      {padded_bytes(usage.gpu_memory)},
                      tasks_on(store, worker, id)});
    }
  }
  return rows;
}

}  // namespace jobq::top
