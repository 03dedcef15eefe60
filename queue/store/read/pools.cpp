#include "queue/store/read/pools.hpp"

#include <algorithm>
#include <format>

#include "base/text.hpp"
#include "queue/model/pool_fit.hpp"
#include "queue/model/shortfall.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/columns.hpp"
#include "queue/store/pools/pool_history.hpp"
#include "queue/store/read/workers.hpp"

namespace jobq::store {
namespace {

Reason lasting(const char* kind, std::string detail) {
  return {.kind = kind, .detail = std::move(detail), .lasting = true};
}

std::optional<Reason> explain_state(const PoolRecord& pool) {
  const std::string& name = pool.spec.name;
  const std::string lead = std::format("pool {} makes no machine: {}", name, pool.reason);
  switch (pool.state) {
    case PoolState::paused:
      return lasting("pool-paused", std::format("{}; run 'jq pool resume {}'", lead, name));
    case PoolState::spent:
      return lasting(
          "pool-budget",
          std::format("{}; raise it with 'jq pool set {} --budget DOLLARS'", lead, name));
    case PoolState::removing:
      return lasting("pool-removing", lead);
    case PoolState::active:
      break;
  }
  return std::nullopt;
}

Reason explain_machines(const PoolSpec& pool, const std::vector<MachineRecord>& machines,
                        const Needs& needs) {
  const auto is_coming = [&](const MachineRecord& machine) {
    return machine.is_booting() && (machine.trouble.empty() || !has_standing_hosts(pool));
  };
  if (const auto next = std::ranges::find_if(machines, is_coming); next != machines.end()) {
    return {.kind = "pool-booting",
            .detail = std::format("{} of pool {} is {}{}", describe(*next), pool.name,
                                  name_of(next->state),
                                  next->trouble.empty() ? "" : ": " + next->trouble)};
  }
  const auto lacks_gpus = [&](const MachineRecord& machine) {
    const std::optional<WorkerRecord>& worker = machine.worker;
    return worker && could_ever_fit(needs, worker->capacity) &&
           Room(worker->capacity, machine.runs, worker->unavailable_gpus).lacks(needs) ==
               Resource::gpus;
  };
  if (needs_shared_gpus(pool, needs) && std::ranges::any_of(machines, lacks_gpus)) {
    return {.kind = "pool-full",
            .detail =
                std::format("pool {} has only this host's GPUs, and too few are free", pool.name)};
  }
  if (std::ssize(machines) < pool.scaling.max) {
    return {.kind = "pool-growing",
            .detail = std::format("pool {} will make a machine for it", pool.name)};
  }
  const bool has_no_other = has_standing_hosts(pool) && pool.ssh.hosts.size() <= machines.size();
  const auto is_troubled = [](const MachineRecord& machine) { return !machine.trouble.empty(); };
  std::vector<Capacity> capacities;
  for (const MachineRecord& machine : machines) {
    if (machine.worker && !is_troubled(machine)) {
      capacities.push_back(machine.worker->capacity);
    }
  }
  if (const auto shortfall = explain_shortfall(needs, capacities); has_no_other && shortfall) {
    const auto cut = std::ranges::find_if(machines, is_troubled);
    return cut == machines.end()
               ? lasting("pool-no-fit",
                         std::format("no host of pool {} can run it: it {}", pool.name, *shortfall))
               : lasting("pool-trouble", std::format("{} of pool {} is in trouble: {}",
                                                     describe(*cut), pool.name, cut->trouble));
  }
  return {.kind = "pool-full",
          .detail = std::format("pool {} is at its maximum of {}", pool.name,
                                counted(pool.scaling.max, "machine"))};
}

}  // namespace

std::vector<ViewRow> read_pool_rows(Store& store) {
  std::vector<ViewRow> pools =
      read_rows(store.database().query("SELECT * FROM pools ORDER BY name"));
  for (ViewRow& pool : pools) {
    pool.json.set("options", parse_json(pool.text("options"), deepest_stored_json));
  }
  return pools;
}

std::vector<ViewRow> read_machine_rows(Store& store, const std::string& pool, bool with_past) {
  return read_rows(store.database().query(R"sql(
      SELECT * FROM machines
      WHERE pool = :pool AND (:past OR destroyed_at IS NULL)
        AND id > (SELECT after_machine FROM jq_pool WHERE name = :pool)
      ORDER BY id)sql",
                                          {{":pool", pool}, {":past", with_past}}));
}

std::vector<ViewRow> recent_machines(Store& store, int most_destroyed) {
  return read_rows(store.database().query(R"sql(
      SELECT * FROM machines WHERE id IN (
        SELECT id FROM jq_machine WHERE destroyed_at_ms IS NULL
        UNION ALL
        SELECT * FROM (
          SELECT id FROM jq_machine WHERE destroyed_at_ms IS NOT NULL ORDER BY id DESC LIMIT :limit))
      ORDER BY destroyed_at IS NOT NULL, id DESC)sql",
                                          {{":limit", most_destroyed}}));
}

std::int64_t count_ready_for_pools(Store& store) {
  constexpr std::string_view sql = R"sql(
      SELECT count(*) FROM jq_task INDEXED BY jq_task_ready
      WHERE state = 'ready' AND class IN (SELECT id FROM jq_class WHERE pool = :pool))sql";
  std::int64_t ready = 0;
  for (const PoolRecord& pool : read_pools(store.database())) {
    if (!is_dial_in(pool.spec)) {
      ready += store.database().integer(sql, {{":pool", pool.spec.name}}).value_or(0);
    }
  }
  return ready;
}

std::optional<Reason> explain_pool(Store& store, const Needs& needs) {
  Database& db = store.database();
  const std::optional<PoolRecord> pool = find_pool(db, needs.pool);
  if (!pool || is_dial_in(pool->spec)) {
    return std::nullopt;
  }
  const std::string& name = pool->spec.name;
  if (const std::optional<std::string> misfit = explain_misfit(pool->spec, needs)) {
    return lasting("pool-no-fit",
                   std::format("pool {} makes no machine for it: it {}", name, *misfit));
  }
  if (std::optional<Reason> reason = explain_state(*pool)) {
    return reason;
  }
  const ProviderRefusal refusal = find_refusal(db, needs).value_or(ProviderRefusal());
  if (refusal.lasting) {
    return lasting("pool-no-fit",
                   std::format("pool {0} makes no machine for it: {1}. 'jq pool resume {0}' tries "
                               "again",
                               name, refusal.detail));
  }
  if (!storage::is_reconciler_running(store.paths())) {
    return reconciler_is_missing(name);
  }
  if (!pool->trouble.empty()) {
    return lasting("pool-trouble", std::format("pool {} is in trouble: {}", name, pool->trouble));
  }
  Reason reason = explain_machines(pool->spec, read_machines(db, name), needs);
  if (reason.kind == "pool-growing" && !refusal.detail.empty()) {
    return lasting("pool-no-offer", std::format("pool {} cannot get a machine for it, and keeps "
                                                "trying: {}",
                                                name, refusal.detail));
  }
  return reason;
}

std::vector<Reason> with_pool_in_view(Store& store, const Needs& needs,
                                      std::vector<Reason> reasons) {
  std::optional<Reason> pool = explain_pool(store, needs);
  if (!pool && reasons.front().kind.starts_with("no-")) {
    reasons.front().detail += hint_at_pools(store, needs);
  }
  if (!pool || reasons.front().kind == "limit") {
    return reasons;
  }
  const bool has_own_worker = std::ranges::any_of(
      independent_workers(store),
      [&](const WorkerRecord& worker) { return could_ever_fit(needs, worker.capacity); });
  // The pool's workers are of no use to a task if they are bound to others, or cannot be heard.
  const bool has_no_worker =
      !has_own_worker && (pool->kind == "pool-not-running" ||
                          require_pool(store.database(), needs.pool).spec.scaling.dedicated);
  if (has_no_worker || reasons.front().kind.starts_with("no-")) {
    std::erase_if(reasons, [](const Reason& reason) { return reason.kind != "line"; });
  } else {
    pool->lasting = pool->lasting && std::ranges::any_of(reasons, &Reason::lasting);
  }
  for (Reason& reason : reasons) {
    reason.lasting = false;
  }
  reasons.insert(reasons.begin(), *pool);
  return reasons;
}

std::string hint_at_pools(Store& store, const Needs& needs) {
  std::vector<std::string> names;
  for (const PoolRecord& pool : read_pools(store.database())) {
    if (!is_dial_in(pool.spec)) {
      names.push_back(pool.spec.name);
    }
  }
  return names.empty() ? ""
                       : std::format("; machines are made for --pool {}, but not for {}",
                                     join(names, " or "), quote(needs.pool));
}

Reason reconciler_is_missing(const std::string& pool) {
  return lasting("pool-not-running",
                 std::format("nothing is looking after pool {}; start 'jq pool run'", pool));
}

}  // namespace jobq::store
