#include "provisioners/reconcile/pool_driver.hpp"

#include <algorithm>
#include <format>
#include <utility>

#include "provisioners/make_provisioner.hpp"
#include "provisioners/reconcile/placement.hpp"
#include "queue/storage/pool_files.hpp"
#include "queue/store/pools/pool_history.hpp"
#include "queue/store/read/workers.hpp"

namespace jobq::provisioners {
namespace {

/// How long a pool that is finishing bears with what does not answer.
constexpr std::chrono::seconds patience{30};

/// Each step of a machine's life needs a look of its own, and a few often follow at once.
constexpr int most_rounds = 4;

store::Particulars particulars_of(const Machine& machine, const store::MachineRecord& record,
                                  bool is_listed) {
  store::Particulars particulars = record.particulars;
  particulars.instance = machine.instance;
  particulars.was_listed = particulars.was_listed || is_listed;
  // Providers leave out what they have said before.
  if (!machine.host.empty()) {
    particulars.host = machine.host;
  }
  if (particulars.description.empty()) {
    particulars.description = machine.offer.description;
  }
  if (machine.offer.price_per_hour > 0 || machine.state == Machine::State::stopped) {
    particulars.price_per_hour = machine.offer.price_per_hour;
  }
  particulars.traffic_cost = std::max(particulars.traffic_cost, machine.traffic_cost);
  return particulars;
}

/// On the user's own hosts they will be free again, and trying costs nothing.
bool found_gpus_taken(const PoolSpec& pool, const store::MachineRecord& machine) {
  return (has_standing_hosts(pool) || is_local(pool)) && machine.worker &&
         !machine.worker->unavailable_gpus.empty() && machine.worker->paused.empty() &&
         !is_too_small(machine);
}

bool is_left_for_its_files(const Situation& situation, const MachineFacts& machine) {
  return machine.record.state == store::MachineState::retiring &&
         is_spared(situation, machine.record);
}

void learn_from(store::Writer& writer, const PoolSpec& pool, const store::MachineRecord& machine,
                const Change& change) {
  if (change.fault == store::Fault::misfit && found_gpus_taken(pool, machine)) {
    store::blame_host(writer, machine.id, store::Fault::misfit);
  } else if (change.fault == store::Fault::misfit) {
    const auto most = has_standing_hosts(pool) ? static_cast<int>(pool.ssh.hosts.size()) : 2;
    store::count_misfit(writer, machine, change.reason, most);
  } else if (change.fault == store::Fault::boot && has_standing_hosts(pool)) {
    store::blame_host(writer, machine.id, store::Fault::boot);
  } else if (change.fault == store::Fault::boot) {
    store::count_failed_boot(writer, machine, change.reason);
  } else if (change.to == store::MachineState::running) {
    store::count_good_boot(writer, machine);
  } else if (change.to == store::MachineState::destroyed && machine.worked_at) {
    store::count_good_fit(writer, pool, machine);
  }
}

}  // namespace

Situation read_situation(store::Store& store, const store::PoolRecord& pool) {
  store::Database& db = store.database();
  const store::Snapshot snapshot(db);
  Situation situation{.pool = pool.spec, .state = pool.state, .now = store.clock().now()};
  situation.watching_since = situation.now;
  situation.cost = pool.spec.is_rented ? store::cost_of_pool(db, pool, situation.now) : 0;
  situation.least_cpus = least_cpus(pool.spec);
  for (store::MachineRecord& machine :
       store::read_machines(db, pool.spec.name, situation.now + pool.spec.scaling.idle)) {
    situation.machines.push_back({.record = std::move(machine)});
  }
  if (!is_dial_in(pool.spec)) {
    situation.demand = store::read_demand(db, pool.spec);
  }
  if (situation.demand.lines.empty()) {
    return situation;
  }
  if (has_standing_hosts(pool.spec)) {
    const std::vector<std::string> taken = order_for(db, situation, {}).avoid;
    situation.has_spare_host = std::ranges::any_of(
        pool.spec.ssh.hosts,
        [&](const std::string& host) { return std::ranges::count(taken, host) == 0; });
  }
  for (const store::WorkerRecord& worker : store::independent_workers(store)) {
    if (worker.capacity.pool == pool.spec.name && worker.paused.empty()) {
      situation.guests.push_back({.worker = worker, .runs = store::allotments_of(db, worker.id)});
    }
  }
  return situation;
}

PoolDriver::PoolDriver(store::Store& store, Environment environment, Wakeup wakeup)
    : store_(store),
      environment_(std::move(environment)),
      provider_(store, std::move(wakeup)),
      links_(store.paths()) {}

void PoolDriver::step(const store::PoolRecord& pool, Instant watching_since, bool is_finishing) {
  provider_.collect();
  if (last_seen_ && (last_seen_->spec != pool.spec || last_seen_->state != pool.state)) {
    provider_.start_afresh();
  }
  last_seen_ = pool;

  Situation situation;
  Plan plan;
  for (int round = 0; round < most_rounds; ++round) {
    // The last round may have paused it.
    situation =
        look(round == 0 ? pool : store::find_pool(store_.database(), pool.spec.name).value_or(pool),
             watching_since);
    situation.is_finishing = is_finishing;
    plan = {};
    if (!record_news(situation)) {
      plan = decide(situation);
      if (!apply(situation, plan)) {
        break;
      }
      plan.orders.clear();
    }
  }
  remember(situation, plan);

  if (is_dial_in(pool.spec) && situation.machines.empty()) {
    is_empty_ = true;
    return;
  }
  // Before `act`, as a listing that is under way unsettles nothing that was known.
  is_empty_ = situation.machines.empty() &&
              (provider_.is_settled() || (provider_.has_failed_for(Millis(0)) &&
                                          !store::has_had_machines(store_.database(), pool)));
  const ProvisionerContext context = make_context(store_, pool.spec, environment_);
  links_.tend(context, situation, provider_.inventory());
  if (!is_empty_ || pool.state != store::PoolState::removing) {
    provider_.act(context, situation, plan);
  }
  record_troubles(pool, situation);
}

bool PoolDriver::has_prospects(const store::PoolRecord& pool, Instant watching_since) {
  return !provider_.has_failed_for(pool.spec.scaling.boot_timeout) &&
         decide(look(pool, watching_since)).has_prospects;
}

bool PoolDriver::has_machine_to_end() const {
  if (!last_seen_ || provider_.has_failed_for(patience)) {
    return false;
  }
  const PoolSpec& pool = last_seen_->spec;
  return std::ranges::any_of(store::read_machines(store_.database(), pool.name),
                             [&](const store::MachineRecord& machine) {
                               return needs_watching(pool, machine) &&
                                      (machine.state != store::MachineState::destroying ||
                                       store_.clock().now() - machine.state_since < patience);
                             });
}

Situation PoolDriver::look(const store::PoolRecord& pool, Instant watching_since) {
  Situation situation = read_situation(store_, pool);
  situation.watching_since = watching_since;
  situation.is_stopping = is_stopping_;
  provider_.describe(situation);
  links_.describe(situation);
  for (MachineFacts& machine : situation.machines) {
    if (const auto since = wanted_since_.find(machine.record.id); since != wanted_since_.end()) {
      machine.wanted_since = std::max(since->second, watching_since);
    }
  }
  return situation;
}

/// Returns whether there was any.
bool PoolDriver::record_news(const Situation& situation) {
  bool has_news = false;
  for (const MachineFacts& facts : situation.machines) {
    const store::MachineRecord& record = facts.record;
    const std::optional<bool> ends_itself = facts.link ? facts.link->ends_itself : std::nullopt;
    if (ends_itself && ends_itself != record.ends_itself) {
      store::record_own_key(store_, record, *ends_itself);
      has_news = true;
    }
    const Machine* machine = provider_.inventory().find(record.id);
    if (!machine) {
      continue;
    }
    const store::Particulars particulars =
        particulars_of(*machine, record, provider_.inventory().is_listed(record.id));
    const bool is_queued = machine->state == Machine::State::queued;
    const bool has_moved =
        record.state < store::MachineState::resuming &&
        record.state != (is_queued ? store::MachineState::queued : store::MachineState::starting);
    if (has_moved || particulars != record.particulars) {
      store::record_particulars(store_, record, particulars, is_queued);
      has_news = true;
    }
  }
  return has_news;
}

void PoolDriver::record_troubles(const store::PoolRecord& pool, const Situation& situation) {
  if (const std::string trouble = provider_.trouble(); trouble != pool.trouble) {
    store::set_pool_trouble(store_, pool.spec.name, trouble);
  }
  for (const MachineFacts& machine : situation.machines) {
    if (machine.record.state == store::MachineState::draining && !machine.record.holds_work()) {
      continue;  // Its worker leaves, which the link takes for a cut.
    }
    std::string trouble =
        provider_.trouble_with(machine.record.id, machine.record.particulars.instance);
    if (is_left_for_its_files(situation, machine)) {
      trouble = std::format(
          "it is kept for files that the queue refused, which 'jq events' names; copy and remove "
          "them as root, with the key in {}, or give them up with 'jq pool rm {}'",
          (storage::pool_folder(store_.paths(), pool.spec.name) / "key").string(), pool.spec.name);
    } else if (trouble.empty() && machine.record.state == store::MachineState::queued) {
      trouble = machine.detail;
    } else if (trouble.empty() && machine.link &&
               machine.record.state != store::MachineState::destroying) {
      trouble = machine.link->trouble;
    }
    if (trouble != machine.record.trouble) {
      store::set_machine_trouble(store_, machine.record, trouble);
    }
  }
}

/// Returns whether it changed anything.
bool PoolDriver::apply(const Situation& situation, const Plan& plan) {
  const bool is_newly_spent = plan.is_out_of_money && situation.state < store::PoolState::spent;
  if (plan.changes.empty() && !is_newly_spent) {
    return false;
  }
  const auto record_of = [&](const Change& change) -> const store::MachineRecord& {
    return std::ranges::find(situation.machines, change.machine,
                             [](const MachineFacts& machine) { return machine.record.id; })
        ->record;
  };
  store::even_on_a_full_disk(store_, [&] {
    store::Writer writer(store_);
    const std::optional<store::PoolRecord> pool = store::find_pool(writer.db, situation.pool.name);
    if (!pool || pool->spec != situation.pool || pool->state != situation.state) {
      return;  // The user has changed it since the plan was made.
    }
    if (is_newly_spent) {
      store::set_pool_state(writer, pool->spec.name, store::PoolState::spent,
                            std::format("it has reached its budget of {}",
                                        format_dollars(pool->spec.rental.budget.value_or(0))));
    }
    for (const Change& change : plan.changes) {
      const store::MachineRecord& machine = record_of(change);
      if (machine.state == store::MachineState::requested) {
        store::withdraw_request(writer, machine.id);
      } else if ((!change.only_if_idle || store::is_still_idle(writer.db, machine)) &&
                 store::set_machine_state(writer, machine, change.to, change.reason)) {
        learn_from(writer, pool->spec, machine, change);
      }
    }
    writer.commit();
  });
  return true;
}

void PoolDriver::remember(const Situation& situation, const Plan& plan) {
  std::erase_if(wanted_since_,
                [&](const auto& entry) { return !plan.wanted.contains(entry.first); });
  for (const MachineId machine : plan.wanted) {
    wanted_since_.try_emplace(machine, situation.now);
  }
  const auto is_beyond_help = [&](const MachineFacts& machine) {
    return is_left_for_its_files(situation, machine) ||
           (has_standing_hosts(situation.pool) && machine.cut_since &&
            situation.now - *machine.cut_since >= patience);
  };
  is_stuck_ =
      provider_.has_failed_for(patience) ||
      (!situation.machines.empty() && std::ranges::all_of(situation.machines, is_beyond_help));
}

}  // namespace jobq::provisioners
