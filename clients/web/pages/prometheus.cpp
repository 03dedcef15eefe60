#include <cmath>
#include <iomanip>
#include <map>
#include <sstream>

#include "base/terminal/text.hpp"
#include "clients/web/pages/pages.hpp"
#include "queue/store/read/history.hpp"
#include "queue/store/read/pools.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/read/usage.hpp"
#include "queue/store/read/workers.hpp"

namespace jobq::web {
namespace {

std::string label(std::string_view name, std::string_view value) {
  return (std::ostringstream() << name << '=' << std::quoted(printable(value))).str();
}

/// One metric in Prometheus's text format. Values with the same labels add up.
struct Family {
  std::string name;
  const char* help = "";
  std::map<std::string, double> values;

  [[nodiscard]] std::string text() const {
    std::string lines = "# HELP " + name + ' ' + help + "\n# TYPE " + name +
                        (name.ends_with("_total") ? " counter\n" : " gauge\n");
    for (const auto& [labels, value] : values) {
      if (std::isfinite(value)) {
        lines += name + (labels.empty() ? "" : '{' + labels + '}') + ' ' +
                 store::json_number(value).text + '\n';
      }
    }
    return lines;
  }
};

std::string of_tasks(store::Store& store) {
  Family tasks{"jobq_tasks", "Tasks in each state."};
  store::StateCounts counts = store::count_tasks(store, {});
  for (const std::string_view state : names_of<TaskState>) {
    tasks.values[label("state", state)] =
        static_cast<double>(counts[from_name<TaskState>(state).value()]);
  }
  const store::EverMade made = store::count_ever_made(store);
  const auto counter = [](const char* name, const char* help, std::int64_t value) {
    return Family{name, help, {{"", static_cast<double>(value)}}}.text();
  };
  return tasks.text() +
         counter("jobq_tasks_created_total", "Tasks ever added, pruned ones too.", made.tasks) +
         counter("jobq_checkpoints_total", "Checkpoints ever recorded.", made.checkpoints) +
         counter("jobq_workers_started_total", "Starts of a worker.", made.workers) +
         counter("jobq_machines_created_total", "Machines that pools have made.", made.machines);
}

std::string of_workers(store::Store& store, bool has_token) {
  Family workers{"jobq_workers", "Workers that have not stopped or been given up."};
  Family cpus{"jobq_cpus", "CPUs that workers offer."};
  Family busy_cpus{"jobq_cpus_allotted", "CPUs that running tasks hold."};
  Family gpus{"jobq_gpus", "GPUs that workers offer."};
  Family busy_gpus{"jobq_gpus_allotted", "GPUs that running tasks hold."};
  Family util{"jobq_gpu_utilisation_ratio", "The latest sample of a GPU that a task holds."};
  Family memory{"jobq_gpu_memory_bytes", "The latest sample of a GPU that a task holds."};
  for (const store::WorkerView& worker : store::read_workers(store, false)) {
    const store::ViewRow& row = worker.row;
    const std::string pool = label("pool", row.text("pool"));
    ++workers.values[pool + ',' + label("state", worker.silent ? "silent" : row.text("state"))];
    if (row.text("state") == "dead") {
      continue;
    }
    cpus.values[pool] += row.number("cpus");
    gpus.values[pool] += row.number("gpus");
    busy_cpus.values[pool] += static_cast<double>(worker.busy_cpus);
    busy_gpus.values[pool] += worker.busy_gpu_millis / whole_gpu;
    for (const auto& [id, usage] : store::gpu_usage(store, row.integer("id"))) {
      const std::string labels = label("worker", row.text("id")) + ',' +
                                 label("host", row.text("host")) + ',' + label("gpu", id);
      if (usage.gpu_util) {
        util.values[labels] = *usage.gpu_util / 100;
      }
      if (usage.gpu_memory) {
        memory.values[labels] = *usage.gpu_memory;
      }
    }
  }
  return workers.text() + cpus.text() + busy_cpus.text() + gpus.text() + busy_gpus.text() +
         (has_token ? util.text() + memory.text() : "");
}

std::string of_pools(store::Store& store, bool has_token) {
  Family machines{"jobq_machines", "Machines that a pool has now."};
  Family price{"jobq_price_dollars_per_hour", "What a pool's machines cost now."};
  Family cost{"jobq_cost_dollars_total", "What a pool has cost so far."};
  for (const store::ViewRow& row : store::read_pool_rows(store)) {
    const std::string pool = label("pool", row.text("name"));
    machines.values[pool] = row.number("machines");
    price.values[pool] = row.number("price_per_hour");
    cost.values[pool] = row.number("cost");
  }
  return machines.text() + (has_token ? price.text() + cost.text() : "");
}

}  // namespace

HttpResponse prometheus_metrics(const Visit& visit) {
  return {.type = "text/plain; version=0.0.4; charset=utf-8",
          .body = of_tasks(visit.store) + of_workers(visit.store, visit.has_token) +
                  of_pools(visit.store, visit.has_token)};
}

}  // namespace jobq::web
