#include <algorithm>
#include <format>
#include <set>

#include "base/terminal/console.hpp"
#include "base/terminal/status_line.hpp"
#include "base/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/follow/task_bell.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/store/read/workers.hpp"
#include "queue/store/tasks/control.hpp"

namespace jobq::cli {
namespace {

std::vector<WorkerId> chosen_workers(store::Store& store, const std::vector<std::string>& names,
                                     const std::string& pool) {
  const auto is_called = [](const store::WorkerRecord& worker, const std::string& name) {
    return worker.name == name || std::to_string(worker.id) == name;
  };
  const std::vector<store::WorkerRecord> running = store::running_workers(store);
  for (const std::string& name : names) {
    if (std::ranges::none_of(running,
                             [&](const auto& worker) { return is_called(worker, name); })) {
      throw UsageError(
          std::format("no running worker has the id or name {}; see 'jq workers'", quote(name)));
    }
  }
  std::vector<WorkerId> chosen;
  for (const store::WorkerRecord& worker : running) {
    const bool is_named =
        std::ranges::any_of(names, [&](const auto& name) { return is_called(worker, name); });
    if ((names.empty() || is_named) && (pool.empty() || worker.capacity.pool == pool)) {
      chosen.push_back(worker.id);
    }
  }
  return chosen;
}

void warn_of_replacements(store::Store& store, const std::vector<WorkerId>& workers) {
  std::set<std::string> pools;
  for (const store::WorkerRecord& worker : store::running_workers(store)) {
    if (worker.machine && std::ranges::binary_search(workers, worker.id) &&
        pools.insert(worker.capacity.pool).second) {
      warn(std::format("pool {0} starts its workers again; 'jq pool pause {0}' stops work there",
                       worker.capacity.pool));
    }
  }
}

void await_exit(store::Store& store, const std::vector<WorkerId>& workers) {
  TaskBell bell(store);
  StatusLine status;
  while (const auto left = std::ranges::count_if(
             store::running_workers(store),
             [&](const auto& worker) { return std::ranges::binary_search(workers, worker.id); })) {
    status.show("waiting for " + counted(left, "worker") + " to finish");
    bell.wait(std::chrono::seconds(1));
  }
}

int drain(const Arguments& arguments, Context& context) {
  arguments.refuse_together("undo", "wait");
  const std::string pool = arguments.text("pool");
  store::Store& store = context.store();
  const std::vector<WorkerId> chosen = chosen_workers(store, arguments.operands, pool);
  if (chosen.empty()) {
    note(pool.empty() ? "no worker is running" : "no such worker is running in that pool");
    return 0;
  }
  const bool undo = arguments.has("undo");
  if (!undo) {
    warn_of_replacements(store, chosen);
  }
  store::set_draining(store, chosen, !undo);
  note(counted(std::ssize(chosen), "worker") +
       (undo ? " will take tasks again" : " will take no more tasks, and exit when idle"));
  if (arguments.has("wait")) {
    await_exit(store, chosen);
  }
  return 0;
}

}  // namespace

Command drain_command() {
  return {.syntax = {.name = "drain",
                     .summary = "have workers finish their tasks, take no more and exit",
                     .details = "A WORKER is an id or a name from 'jq workers'. Without any, all "
                                "running workers drain. Queued tasks stay queued.",
                     .operands = {.usage = "[WORKER...]", .most = any_number},
                     .options = {{"pool", "POOL", "only the workers of this pool"},
                                 {"wait", "", "return when they have left"},
                                 {"undo", "", "have those that are still there take tasks again"}},
                     .examples = {{"jq drain --wait && sudo reboot", "Before maintenance"},
                                  {"jq drain --undo 3", "Keep worker 3 after all"}}},
          .run = drain};
}

}  // namespace jobq::cli
