#include "provisioners/reconcile/plan.hpp"

#include <algorithm>
#include <array>
#include <format>

#include "base/units.hpp"
#include "provisioners/reconcile/life_cycle.hpp"
#include "provisioners/reconcile/placement.hpp"
#include "queue/model/pool_fit.hpp"
#include "queue/model/shortfall.hpp"

namespace jobq::provisioners {
namespace {

constexpr std::chrono::minutes time_to_claim{2};

Instant idle_since(const MachineFacts* machine) {
  const store::MachineRecord& record = machine->record;
  return std::max(record.state_since, record.worked_at.value_or(Instant()));
}

/// Empty unless it has done none of the work that it was made for, and is to blame for that.
std::string why_useless(const store::MachineRecord& machine) {
  const std::string& job = machine.purpose.needs.job;
  const auto is_unfit = [&](const Gpu& gpu) { return gpu.unfit_for.contains(job); };
  if (machine.worker && is_too_small(machine) &&
      std::ranges::any_of(machine.worker->capacity.gpus, is_unfit)) {
    return "the job " + job + " cannot use its GPU";
  }
  if (machine.worked_at || !machine.worker || !machine.purpose.class_id) {
    return {};
  }
  const store::WorkerRecord& worker = *machine.worker;
  if (is_too_small(machine)) {
    const Needs needs = needs_of_ranks(machine.purpose.needs, machine.purpose.ranks);
    return "it is too small: the task " +
           explain_shortfall(needs, std::array{worker.capacity}).value_or("needs more");
  }
  if (!worker.paused.empty()) {
    return "its worker takes no task: " + worker.paused;
  }
  return worker.unavailable_gpus.empty() || machine.purpose.needs.gpu_millis == 0
             ? ""
             : "its GPUs are in other hands";
}

class Planner {
 public:
  explicit Planner(const Situation& situation)
      : situation_(situation),
        scaling_(situation.pool.scaling),
        is_standing_(has_standing_hosts(situation.pool)) {}

  Plan plan() && {
    const Funds funds = funds_of(situation_);
    plan_.is_out_of_money = funds != Funds::enough;
    for (const MachineFacts& machine : situation_.machines) {
      follow_life(machine, funds);
    }
    const bool may_grow =
        funds == Funds::enough && !situation_.is_finishing && !situation_.is_stopping;
    const int slots = may_grow ? std::max(scaling_.max - taken_slots_ - situation_.strays, 0) : 0;
    placement_ = place_demand(situation_, staying_, slots);
    plan_.orders = placement_.orders;
    plan_.wanted = placement_.wanted;
    order_minimum(slots);
    shed_idle();
    plan_.has_prospects = has_prospects();
    return std::move(plan_);
  }

 private:
  void follow_life(const MachineFacts& machine, Funds funds) {
    const std::optional<Change> change = next_in_life(situation_, funds, machine);
    const store::MachineState state = change ? change->to : machine.record.state;
    if (change) {
      plan_.changes.push_back(*change);
    }
    // A host that cannot be told to stop costs nothing, and may stay that way for long.
    if (is_standing_ && state == store::MachineState::retiring && machine.cut_since) {
      return;
    }
    if (machine.reported == Machine::State::stopped && is_spared(situation_, machine.record)) {
      return;
    }
    ++taken_slots_;
    if (state < store::MachineState::retiring) {
      staying_.push_back(&machine);
    } else {
      is_slot_coming_ = true;
    }
  }

  [[nodiscard]] int minimum() const {
    return situation_.state == store::PoolState::active && !situation_.is_finishing ? scaling_.min
                                                                                    : 0;
  }

  void order_minimum(int slots) {
    if (situation_.resting.contains(no_class) || situation_.refused.contains(no_class)) {
      return;
    }
    while (std::ssize(plan_.orders) <
           std::min<std::int64_t>(slots, minimum() - std::ssize(staying_))) {
      plan_.orders.push_back({.needs = {.pool = situation_.pool.name}});
    }
  }

  /// The longest idle first.
  [[nodiscard]] std::vector<const MachineFacts*> idle_machines() const {
    std::vector<const MachineFacts*> idle = staying_;
    std::erase_if(idle, [&](const MachineFacts* machine) {
      const store::MachineRecord& record = machine->record;
      return record.holds_work() || record.state == store::MachineState::requested ||
             placement_.held.contains(record.id) ||
             std::ranges::count(plan_.changes, record.id, &Change::machine) > 0;
    });
    std::ranges::stable_sort(idle, {}, idle_since);
    return idle;
  }

  void shed_idle() {
    std::int64_t count = std::ssize(staying_);
    for (const MachineFacts* machine : idle_machines()) {
      std::optional<Change> change = placement_.wanted.contains(machine->record.id)
                                         ? judge_wanted(*machine, count)
                                         : judge_unwanted(*machine, count);
      if (change) {
        change->machine = machine->record.id;
        change->to = store::MachineState::retiring;
        change->only_if_idle = true;
        plan_.changes.push_back(*change);
        is_slot_coming_ = true;
        --count;
      }
    }
  }

  [[nodiscard]] std::optional<Change> judge_wanted(const MachineFacts& machine,
                                                   std::int64_t count) const {
    if (count > minimum() && machine.wanted_since &&
        situation_.now - std::max(*machine.wanted_since, idle_since(&machine)) >= time_to_claim) {
      return Change{.reason = "its worker took no task", .fault = store::Fault::misfit};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Change> judge_unwanted(const MachineFacts& machine,
                                                     std::int64_t count) const {
    const store::MachineRecord& record = machine.record;
    const std::string useless = why_useless(record);
    const auto because = [&](const std::string& reason) {
      return useless.empty() ? Change{.reason = reason}
                             : Change{.reason = useless, .fault = store::Fault::misfit};
    };
    if (record.outdated) {
      return Change{.reason = "its pool's options have changed"};
    }
    if (count > scaling_.max) {
      return because("its pool is above its maximum");
    }
    if (blocks_a_better_one(machine)) {
      Change change = because("it makes way for a machine that can run what waits");
      change.fault = record.worker || !machine.cut_since ? change.fault : store::Fault::boot;
      return change;
    }
    if (count <= minimum() ||
        (is_standing_ && machine.cut_since && placement_.lacks_slots && !situation_.is_finishing)) {
      return std::nullopt;
    }
    if (situation_.is_finishing || record.state == store::MachineState::queued ||
        (is_too_small(record) && !useless.empty())) {
      return because("no task needs it");
    }
    if (situation_.state == store::PoolState::paused) {
      return because("its pool is paused");
    }
    // Leaving a shared host would give up the GPUs that have been kept for its task so far.
    const bool waits_for_turn = is_standing_ && record.worker && record.worker->reserved_for &&
                                !record.worker->gpu_holders.empty();
    if (!waits_for_turn && situation_.now - idle_since(&machine) >= scaling_.idle) {
      return because("it was idle for " + format_duration(scaling_.idle));
    }
    return std::nullopt;
  }

  /// One at a time, and only where another could take its place.
  [[nodiscard]] bool blocks_a_better_one(const MachineFacts& machine) const {
    if (!placement_.lacks_slots || is_slot_coming_ || situation_.strays > 0) {
      return false;
    }
    if (is_standing_) {
      return situation_.has_spare_host && (machine.record.worker || machine.cut_since);
    }
    return machine.record.state == store::MachineState::running;
  }

  [[nodiscard]] bool has_prospects() const {
    const auto may_return = [&](const MachineFacts& machine) {
      return !machine.cut_since || situation_.now - *machine.cut_since < scaling_.boot_timeout;
    };
    const bool is_working =
        std::ranges::any_of(situation_.machines, [&](const MachineFacts& machine) {
          return machine.record.holds_work() && (!is_standing_ || may_return(machine));
        });
    const bool may_free_a_slot =
        is_slot_coming_ || situation_.strays > 0 ||
        std::ranges::any_of(staying_, [&](const MachineFacts* machine) {
          return (machine->record.is_booting() || machine->cut_since) && may_return(*machine);
        });
    return is_working || placement_.has_prospects || (placement_.lacks_slots && may_free_a_slot);
  }

  const Situation& situation_;
  const Scaling& scaling_;
  bool is_standing_;

  std::vector<const MachineFacts*> staying_;
  int taken_slots_ = 0;
  bool is_slot_coming_ = false;
  Placement placement_;
  Plan plan_;
};

}  // namespace

Plan decide(const Situation& situation) {
  return Planner(situation).plan();
}

}  // namespace jobq::provisioners
