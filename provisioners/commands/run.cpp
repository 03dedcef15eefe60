#include <algorithm>
#include <format>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"
#include "provisioners/commands/commands.hpp"
#include "provisioners/reconcile/reconciler.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/read/pools.hpp"
#include "queue/store/upkeep/copies.hpp"
#include "workers/host/service_notifier.hpp"
#include "workers/logging.hpp"

namespace jobq::provisioners {
namespace {

/// Short, so that a locked queue does not keep the reconciler from its watchdog and its signals.
constexpr std::chrono::seconds patience{2};
constexpr std::chrono::seconds time_to_stop{30};

void log_events(store::PoolEvents& events) {
  for (const store::PoolEvent& event : events.take_new()) {
    const bool is_bad = event.kind.ends_with("-trouble") || event.kind == "pool-paused" ||
                        event.kind == "pool-spent" || event.kind == "machine-stray";
    spdlog::log(is_bad ? spdlog::level::warn : spdlog::level::info, "{}", printable(event.detail));
  }
}

void reconcile(store::Store& store, const Invocation& call) {
  const workers::ServiceNotifier notifier(call.environment);
  store::PoolEvents events(store.database());
  Reconciler reconciler(
      store, {.environment = call.environment, .until_idle = call.arguments.has("until-idle")});
  const std::int64_t count = std::ssize(store::read_pools(store.database()));
  spdlog::info("looking after {} of {}{}", counted(count, "pool"),
               store.paths().database().string(), count == 0 ? "; add one with 'jq pool add'" : "");
  for (const store::PoolRecord& pool : store::read_pools(store.database())) {
    if (store::is_left_alone(store.database(), pool.spec.name)) {
      spdlog::warn("pool {} is paused: {}", pool.spec.name, pool.reason);
    }
  }
  notifier.ready();
  std::vector<std::string> errors;
  const auto pass = [&] {
    if (store.database().has_moved()) {
      throw UserError("the queue was moved or deleted; run this again where it is now");
    }
    const std::vector<std::string> last_errors = std::exchange(errors, reconciler.pass());
    for (const std::string& error : errors) {
      if (std::ranges::count(last_errors, error) == 0) {
        spdlog::error("{}; trying again", printable(error));
      }
    }
    log_events(events);
    notifier.alive();
  };
  for (; !is_stop_requested(); reconciler.sleep()) {
    pass();
    if (reconciler.is_finished()) {
      break;
    }
  }
  notifier.stopping(time_to_stop);
  while (!reconciler.is_finished() && reconciler.prepare_to_stop()) {
    pass();
    if (errors.empty()) {
      notifier.stopping(time_to_stop);
    }
    reconciler.sleep();
  }
}

/// Returns whether there is none.
bool tell_of_endless_rentals(store::Database& db) {
  bool is_clear = true;
  for (const store::PoolRecord& pool : store::read_pools(db)) {
    for (const store::MachineRecord& machine : store::read_machines(db, pool.spec.name)) {
      if (needs_watching(pool.spec, machine)) {
        spdlog::error("pool {}: {} may never end its own rental; delete it at {}", pool.spec.name,
                      store::describe(machine), pool.spec.provider);
        is_clear = false;
      }
    }
  }
  return is_clear;
}

/// Returns whether there is none.
bool tell_of_machines_left(store::Store& store) {
  std::int64_t machines = 0;
  for (const store::ViewRow& pool : store::read_pool_rows(store)) {
    machines += pool.integer("machines");
  }
  if (machines > 0) {
    spdlog::info("leaving {} running; the next 'jq pool run' takes over",
                 counted(machines, "machine"));
  }
  for (const std::string& line : describe_running_costs(store.database())) {
    spdlog::warn("{}", line);
  }
  return machines == 0;
}

/// Returns whether there is none.
bool tell_of_tasks_left(store::Store& store) {
  bool is_clear = true;
  for (const store::PoolRecord& pool : store::read_pools(store.database())) {
    const store::Demand demand =
        is_dial_in(pool.spec) ? store::Demand() : store::read_demand(store.database(), pool.spec);
    if (!demand.lines.empty()) {
      const TaskId task = demand.lines.front().place.task;
      const store::Explanation why = store::explain_task(store, task);
      spdlog::warn("pool {} leaves {}; task {}: {}", pool.spec.name,
                   counted(store::count_tasks_left(store.database(), pool.spec.name), "task"), task,
                   printable(why.reasons.empty() ? "" : why.reasons.front().detail));
      is_clear = false;
    }
  }
  return is_clear;
}

int rehearse(store::Store& store, const Environment& environment) {
  const std::vector<store::PoolRecord> pools = store::read_pools(store.database());
  if (pools.empty()) {
    note("there is no pool; add one with 'jq pool add'");
  }
  bool has_offers = true;
  for (const store::PoolRecord& pool : pools) {
    has_offers = show_dry_run(store, pool, environment, false) && has_offers;
  }
  return has_offers ? 0 : 1;
}

}  // namespace

std::vector<std::string> describe_running_costs(store::Database& db) {
  std::vector<std::string> lines;
  for (const store::PoolRecord& pool : store::read_pools(db)) {
    const std::vector<store::MachineRecord> machines = store::read_machines(db, pool.spec.name);
    double price = 0;
    for (const store::MachineRecord& machine : machines) {
      price += machine.particulars.price_per_hour;
    }
    if (pool.spec.is_rented && !machines.empty()) {
      lines.push_back(std::format(
          "pool {0} still costs {1} an hour, for {2}; to end that, run 'jq pool rm {0}'",
          pool.spec.name, format_dollars(price), counted(std::ssize(machines), "machine")));
    }
  }
  return lines;
}

int run_pools_command(const Invocation& call) {
  call.arguments.refuse_together("dry-run", "until-idle");
  const storage::QueuePaths paths = call.paths();
  if (store::Store first(paths); call.arguments.has("dry-run")) {
    return rehearse(first, call.environment);
  }
  store::Store store(paths, store::Patience{.limit = patience});
  const std::optional<File> lock = storage::try_lock_reconciler(paths);
  if (!lock) {
    throw UserError(
        "another 'jq pool run' is looking after this queue; one is enough for all its "
        "pools");
  }
  workers::set_up_logging("jq-pool", call.environment, call.arguments.has("quiet"));
  catch_stop_signals();
  reconcile(store, call);
  const bool has_no_machine = tell_of_machines_left(store);
  if (!tell_of_endless_rentals(store.database())) {
    return 1;
  }
  return is_stop_requested() || (tell_of_tasks_left(store) && has_no_machine) ? 0 : 1;
}

}  // namespace jobq::provisioners
