#include <algorithm>
#include <format>

#include <spdlog/spdlog.h>

#include "base/terminal/console.hpp"
#include "provisioners/commands/commands.hpp"
#include "provisioners/reconcile/reconciler.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/upkeep/copies.hpp"

namespace jobq::provisioners {
namespace {

/// Empty while anything is on its way out.
std::string describe_obstacle(store::Database& db, const store::PoolRecord& pool) {
  if (!pool.trouble.empty()) {
    return "the provider has not confirmed that nothing is left: " + pool.trouble;
  }
  std::string obstacle;
  for (const store::MachineRecord& machine : store::read_machines(db, pool.spec.name)) {
    if (machine.trouble.empty()) {
      return {};
    }
    obstacle += std::format("\n  {}: {}", store::describe(machine), machine.trouble);
  }
  return obstacle.empty() ? "" : "these may still be running:" + obstacle;
}

/// Returns what stood in the way for `patience`, or nothing once the pool is gone. The work is done
/// by `jq pool run` while that has the pool's lock.
std::string await_removal(store::Store& store, const Invocation& call, Millis patience) {
  const std::string& name = call.pool();
  store::PoolEvents events(store.database());
  store::start_removing_pool(store, name);
  Reconciler reconciler(store, {.environment = call.environment, .only_pool = name});
  for (Millis last_progress = store.clock().uptime();; reconciler.sleep()) {
    const std::vector<std::string> errors = reconciler.pass();
    for (const store::PoolEvent& event : events.take_new()) {
      if (event.detail.starts_with("pool " + name + ':')) {
        note(event.detail);
      }
    }
    const std::optional<store::PoolRecord> pool = store::find_pool(store.database(), name);
    if (!pool || pool->state != store::PoolState::removing) {
      return {};
    }
    std::string obstacle = errors.empty() ? describe_obstacle(store.database(), *pool) : errors[0];
    if (obstacle.empty()) {
      last_progress = store.clock().uptime();
    } else if (store.clock().uptime() - last_progress >= patience) {
      return obstacle;
    }
  }
}

std::string advise_by_hand(const PoolSpec& pool) {
  return has_standing_hosts(pool) ? "end any jq-worker that is left on those hosts yourself"
                                  : "look for its machines at " + pool.provider + " yourself";
}

void tell_what_stays(store::Store& store, const PoolSpec& pool) {
  for (const auto& [name, volume] : pool.worker.volumes) {
    if (volume.size) {
      warn(std::format("the volume {} keeps its data, and is billed until you delete it at {}",
                       name, pool.provider));
    }
  }
  if (const std::int64_t left = store::count_tasks_left(store.database(), pool.name); left > 0) {
    note(std::format("{} for that pool {} queued; 'jq edit ID --pool NAME' moves one",
                     counted(left, "task"), left == 1 ? "stays" : "stay"));
  }
}

void forget_pool_of_a_copy(store::Store& store, const std::string& name, bool is_forced) {
  if (!is_forced) {
    throw UserError(std::format(
        "this queue was restored or copied, so the machines of pool {0} may be the original's; to "
        "destroy them, run 'jq pool resume {0}' first, or to leave them running, add --force",
        name));
  }
  store::delete_pool(store, name);
  remove_tree(storage::pool_folder(store.paths(), name));
  note(std::format("removed pool {}, and left any machines that it has running", name));
}

}  // namespace

int remove_command(const Invocation& call) {
  const Millis patience = call.arguments.duration("timeout").value_or(std::chrono::seconds(30));
  spdlog::set_level(spdlog::level::off);
  store::Store store(call.paths());
  const PoolSpec pool = store::require_pool(store.database(), call.pool()).spec;
  if (store::is_left_alone(store.database(), pool.name)) {
    forget_pool_of_a_copy(store, pool.name, call.arguments.has("force"));
  } else if (const std::string obstacle = await_removal(store, call, patience); !obstacle.empty()) {
    if (!call.arguments.has("force")) {
      for (const std::string& line : describe_running_costs(store.database())) {
        warn(line);
      }
      throw UserError(std::format(
          "cannot remove pool {} yet; {}\nRun this again when that is mended, or leave it to 'jq "
          "pool run'. Or add --force, and {}.",
          pool.name, obstacle, advise_by_hand(pool)));
    }
    store::delete_pool(store, pool.name);
    remove_tree(storage::pool_folder(store.paths(), pool.name));
    warn(std::format("removed pool {}, but {}\nSo {}.", pool.name, obstacle, advise_by_hand(pool)));
  }
  tell_what_stays(store, pool);
  return 0;
}

}  // namespace jobq::provisioners
