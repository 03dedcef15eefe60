#include "queue/store/read/usage.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "queue/model/sample_names.hpp"
#include "queue/store/columns.hpp"

namespace jobq::store {
namespace {

constexpr std::string_view newest = R"sql(
    SELECT iif(attempt = :attempt, value, NULL) FROM jq_metric
    WHERE task = :task AND name = :name AND rank = :rank AND attempt <= :attempt
    ORDER BY step DESC LIMIT 1)sql";

constexpr std::string_view peak = R"sql(
    SELECT max(value) FROM jq_metric
    WHERE task = :task AND name = :name AND rank = :rank AND attempt = :attempt)sql";

/// A point stands for the time since the one before it, which is longer where they are thinned.
constexpr std::string_view mean = R"sql(
    SELECT sum(value * seconds) / sum(seconds) FROM (
      SELECT value, coalesce(step - lag(step) OVER (ORDER BY step), 1) AS seconds FROM jq_metric
      WHERE task = :task AND name = :name AND rank = :rank AND attempt = :attempt))sql";

std::optional<double> read(Store& store, std::string_view sql, const RunId& run,
                           std::string_view name) {
  Rows row = store.database().query(
      sql, {{":task", run.task}, {":attempt", run.attempt}, {":rank", run.rank}, {":name", name}});
  const Rows::Cell cell = row.next() ? row.cell(0) : Rows::Cell();
  const double* number = std::get_if<double>(&cell);
  return number ? std::optional(*number) : std::nullopt;
}

void add_sample(std::optional<double>& sum, std::optional<double> part) {
  sum = part ? sum.value_or(0) + *part : sum;
}

}  // namespace

Usage latest_usage(Store& store, const RunId& run) {
  return {.cpu = read(store, newest, run, cpu_sample),
          .memory = read(store, newest, run, memory_sample),
          .gpu_util = read(store, newest, run, gpu_util_sample),
          .gpu_memory = read(store, newest, run, gpu_memory_sample)};
}

Usage overall_usage(Store& store, const RunId& run) {
  return {.cpu = read(store, mean, run, cpu_sample),
          .memory = read(store, peak, run, memory_sample),
          .gpu_util = read(store, mean, run, gpu_util_sample),
          .gpu_memory = read(store, peak, run, gpu_memory_sample)};
}

Usage total_usage(const std::vector<Usage>& ranks) {
  Usage total;
  int with_gpus = 0;
  for (const Usage& rank : ranks) {
    add_sample(total.cpu, rank.cpu);
    add_sample(total.memory, rank.memory);
    add_sample(total.gpu_util, rank.gpu_util);
    add_sample(total.gpu_memory, rank.gpu_memory);
    with_gpus += rank.gpu_util ? 1 : 0;
  }
  if (total.gpu_util) {
    *total.gpu_util /= with_gpus;
  }
  return total;
}

std::map<std::string, Usage> gpu_usage(Store& store, WorkerId worker) {
  std::map<std::string, Usage> devices;
  Rows row = store.database().query(
      "SELECT task, attempt, rank, gpus FROM jq_run WHERE worker = :worker AND outcome IS NULL",
      {{":worker", worker}});
  while (row.next()) {
    const RunId run{
        .task = row.integer("task"), .attempt = row.small("attempt"), .rank = row.small("rank")};
    const std::vector<std::string> ids = split_ids(row.text("gpus"));
    for (const std::string& id : ids) {
      const auto of_device = [&](std::string_view name) {
        return read(store, newest, run,
                    ids.size() > 1 ? sample_of_device(name, id) : std::string(name));
      };
      // Runs that share a device each see all of its utilisation, and their own memory.
      Usage& device = devices[id];
      device.gpu_util = std::max(device.gpu_util, of_device(gpu_util_sample));
      add_sample(device.gpu_memory, of_device(gpu_memory_sample));
    }
  }
  return devices;
}

Extent extent_of(const std::vector<ViewRow>& runs) {
  std::set<WorkerId> workers;
  std::set<std::pair<WorkerId, std::string>> gpus;
  for (const ViewRow& run : runs) {
    workers.insert(run.integer("worker"));
    for (const std::string& gpu : split_ids(run.text("gpus"))) {
      gpus.emplace(run.integer("worker"), gpu);
    }
  }
  return {.workers = std::ssize(workers), .gpus = std::ssize(gpus)};
}

std::vector<ViewRow> read_ports(Store& store, TaskId task) {
  // Upwards from the few runs that serve, since a task may have very many children.
  constexpr std::string_view query = R"sql(
      WITH RECURSIVE line (server, ancestor) AS (
        SELECT task, task FROM jq_run CROSS JOIN jq_port USING (task, attempt, rank)
        WHERE outcome IS NULL
        UNION
        SELECT server, parent FROM line CROSS JOIN jq_task ON id = ancestor WHERE parent >= :task)
      SELECT ports.* FROM line CROSS JOIN ports ON task = server WHERE ancestor = :task
      ORDER BY task, rank, name)sql";
  return read_rows(store.database().query(query, {{":task", task}}));
}

}  // namespace jobq::store
