#include "queue/store/read/workers.hpp"

#include <algorithm>
#include <format>

#include "clients/display/formats.hpp"
#include "clients/web/pages/pages.hpp"
#include "clients/web/pages/pieces.hpp"
#include "queue/store/read/pools.hpp"
#include "queue/store/read/usage.hpp"

namespace jobq::web {
namespace {

constexpr int most_past_machines = 30;
constexpr std::size_t most_tasks_named = 12;

struct Totals {
  std::int64_t workers = 0;
  std::int64_t cpus = 0;
  std::int64_t busy_cpus = 0;
  std::int64_t gpus = 0;
  std::int64_t busy_gpus = 0;
};

std::string dollars(double amount) {
  return std::format("${:.2f}", amount);
}

std::string dollars_in(const store::ViewRow& row, std::string_view column) {
  return row.has(column) ? dollars(row.number(column)) : "";
}

List gpus_of(store::Store& store, const store::WorkerView& worker, Totals& totals) {
  std::map<std::string, store::Usage> usage = store::gpu_usage(store, worker.row.integer("id"));
  List gpus;
  for (const JsonValue& device : worker.row["devices"].items) {
    const std::string& id = device.find("id")->text;
    const std::vector<TaskId> tasks = worker.tasks_on(id);
    const auto unavailable = worker.unavailable_gpus.find(id);
    totals.busy_gpus += tasks.empty() ? 0 : 1;
    gpus.push_back(
        {{"id", brief(id, 16)},
         {"model", brief(device.find("model")->text, 60)},
         {"tasks", tasks},
         {"when_idle",
          unavailable == worker.unavailable_gpus.end() ? "free" : brief(unavailable->second, 60)},
         {"level", display::format_number(usage[id].gpu_util)},
         {"util", display::format_percent(usage[id].gpu_util)},
         {"memory", display::format_bytes(usage[id].gpu_memory)}});
  }
  return gpus;
}

Data worker_card(store::Store& store, const store::WorkerView& worker, Totals& totals) {
  const store::ViewRow& row = worker.row;
  if (row.text("state") != "dead") {
    ++totals.workers;
    totals.cpus += row.integer("cpus");
    totals.busy_cpus += worker.busy_cpus;
    totals.gpus += row.integer("gpus");
  }
  List tasks = list_of(row["tasks"].items, [](const JsonValue& id) { return id.text; });
  const std::size_t running = tasks.size();
  tasks.resize(std::min(running, most_tasks_named));
  return {{"id", row.integer("id")},
          {"name", brief(row.text("name"))},
          {"state", worker.condition()},
          {"paused", brief(row.text("paused"))},
          {"pool", row.text("pool")},
          {"host", brief(row.text("host"))},
          {"address", brief(row.text("address"))},
          {"labels", brief(display::describe_pairs(row["labels"]))},
          {"seen_at", row.text("seen_at")},
          {"cpus", row.integer("cpus")},
          {"busy_cpus", worker.busy_cpus},
          {"memory", display::format_bytes(row.number("memory"))},
          {"tasks", tasks},
          {"more_tasks", running - tasks.size()},
          {"gpus", gpus_of(store, worker, totals)}};
}

std::string trouble_of(const store::ViewRow& row) {
  return brief(row.has("trouble") ? row.text("trouble") : row.text("reason"), 400);
}

Data pool_row(const store::ViewRow& pool) {
  return {{"name", pool.text("name")},
          {"provider", pool.text("provider")},
          {"state", pool.text("state")},
          {"machines", pool.integer("machines")},
          {"price", dollars_in(pool, "price_per_hour")},
          {"cost", dollars_in(pool, "cost")},
          {"budget", dollars_in(pool, "budget")},
          {"spent", pool.number("budget") > 0
                        ? display::format_number(100 * pool.number("cost") / pool.number("budget"))
                        : ""},
          {"trouble", trouble_of(pool)}};
}

Data machine_row(const store::ViewRow& machine) {
  return {{"id", machine.integer("id")},
          {"pool", machine.text("pool")},
          {"state", machine.text("state")},
          {"host", brief(machine.text("host"))},
          {"description", brief(machine.text("description"))},
          {"price", dollars_in(machine, "price_per_hour")},
          {"cost", dollars_in(machine, "cost")},
          {"created_at", machine.text("created_at")},
          {"trouble", trouble_of(machine)}};
}

}  // namespace

Page workers_page(const Visit& visit) {
  store::Store& store = visit.store;
  Totals totals;
  const List workers =
      list_of(store::read_workers(store, false),
              [&](const store::WorkerView& worker) { return worker_card(store, worker, totals); });
  double price = 0;
  double cost = 0;
  const List pools = list_of(store::read_pool_rows(store), [&](const store::ViewRow& pool) {
    price += pool.number("price_per_hour");
    cost += pool.number("cost");
    return pool_row(pool);
  });
  const List machines = list_of(store::recent_machines(store, most_past_machines), machine_row);
  return {.file = "workers.html",
          .section = "workers",
          .title = "Workers",
          .data = {{"totals",
                    {{"workers", totals.workers},
                     {"cpus", totals.cpus},
                     {"busy_cpus", totals.busy_cpus},
                     {"gpus", totals.gpus},
                     {"busy_gpus", totals.busy_gpus},
                     {"price", dollars(price)},
                     {"cost", dollars(cost)}}},
                   {"workers", workers},
                   {"pools", pools},
                   {"machines", machines}}};
}

}  // namespace jobq::web
