#include "queue/store/read/workers.hpp"

#include <algorithm>
#include <format>

#include "base/terminal/script_output.hpp"
#include "base/terminal/table.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/display/formats.hpp"

namespace jobq::cli {
namespace {

std::string detail_of(const store::WorkerView& worker, Instant now) {
  const store::ViewRow& row = worker.row;
  std::vector<std::string> parts;
  if (row.text("state") == "dead") {
    parts.emplace_back("its process is gone");
  } else if (worker.silent) {
    parts.push_back("silent for " + format_duration(now - row.time("seen_at").value()));
  }
  if (row.has("paused")) {
    parts.push_back("paused: " + row.text("paused"));
  }
  for (const auto& [gpu, words] : worker.unavailable_gpus) {
    parts.push_back(std::format("GPU {} {}", gpu, words));
  }
  for (const JsonValue& device : row["devices"].items) {
    const std::string& model = device.find("model")->text;
    if (!model.empty() && std::ranges::count(parts, model) == 0) {
      parts.push_back(model);
    }
  }
  if (!row["labels"].items.empty()) {
    parts.push_back(display::describe_pairs(row["labels"]));
  }
  return join(parts, "; ");
}

Colour state_colour(const store::WorkerView& worker) {
  const std::string state = worker.condition();
  if (state == "live") {
    return Colour::green;
  }
  if (state == "stopped") {
    return Colour::dim;
  }
  return state == "dead" || state == "lost" ? Colour::red : Colour::yellow;
}

std::vector<Cell> cells_of(const store::WorkerView& worker, Instant now) {
  const store::ViewRow& row = worker.row;
  return {{row.text("id")},
          {row.text("name")},
          {row.text("state"), state_colour(worker)},
          {row.text("pool")},
          {std::format("{}/{}", worker.busy_cpus, row.text("cpus"))},
          {row.integer("gpus") == 0 ? ""
                                    : display::format_number(worker.busy_gpu_millis / whole_gpu) +
                                          '/' + row.text("gpus")},
          {(worker.busy_memory > 0 ? format_size(worker.busy_memory) : "0") + '/' +
           format_size(row.integer("memory"))},
          {display::describe_ids({worker.tasks.begin(), worker.tasks.end()})},
          {detail_of(worker, now)}};
}

int workers(const Arguments& arguments, Context& context) {
  store::Store& store = context.store();
  const std::vector<store::WorkerView> all = store::read_workers(store, arguments.has("all"));
  if (arguments.has("json")) {
    JsonArrayPrinter array;
    for (const store::WorkerView& worker : all) {
      array.add(worker.row.json);
    }
    array.finish();
    return 0;
  }
  Table table({{.title = "ID", .align_right = true},
               {.title = "NAME", .shrinks_to = 10},
               {.title = "STATE"},
               {.title = "POOL", .shrinks_to = 7, .drop_order = 3},
               {.title = "CPUS", .align_right = true},
               {.title = "GPUS", .align_right = true},
               {.title = "MEMORY", .align_right = true, .drop_order = 4},
               {.title = "TASKS", .shrinks_to = 8, .drop_order = 2},
               {.title = "DETAIL", .shrinks_to = 20, .drop_order = 1}},
              Screen::of(Stream::out));
  for (const store::WorkerView& worker : all) {
    table.add(cells_of(worker, store.clock().now()));
  }
  print(table.render());
  if (all.empty()) {
    note("no worker is running; start one with 'jq-worker'");
  }
  return 0;
}

}  // namespace

Command workers_command() {
  return {
      .syntax = {.name = "workers",
                 .summary = "list the workers, and how much of each is in use",
                 .options = {{"all", "", "also those that stopped or were lost"}, json_option()},
                 .examples = {{"jq workers", ""},
                              {"jq workers --json | jq 'map(.gpus) | add'", "Count the GPUs"}}},
      .run = workers};
}

}  // namespace jobq::cli
