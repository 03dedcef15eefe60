#include "provisioners/reconcile/placement.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "queue/model/container_command.hpp"
#include "queue/model/pool_fit.hpp"

namespace jobq::provisioners {
namespace {

/// A rented machine is not replaced over a passing cut.
constexpr std::chrono::minutes bearable_cut{2};

/// A machine, a guest or an order, with the room that is left on it.
struct Bin {
  /// 0 unless it is a machine.
  MachineId machine = 0;
  Capacity capacity;
  Room room;
  /// Its worker has yet to join, so its capacity is a guess.
  bool is_pending = false;
  /// Nothing is known of it, so it is taken to hold one process of any kind.
  bool is_blank = false;
};

/// The least that a machine made for `purpose` will have.
Capacity least_capacity(const Situation& situation, const store::MachinePurpose& purpose) {
  const WorkerSetup& worker = situation.pool.worker;
  const Needs needs = needs_of_ranks(purpose.needs, purpose.ranks);
  const bool is_share = needs.gpu_millis % whole_gpu != 0;
  const int shares = is_share ? whole_gpu / needs.gpu_millis : 1;
  Capacity capacity{
      .pool = situation.pool.name,
      .cpus = worker.cpus.value_or(std::max(needs.cpus * shares, situation.least_cpus)),
      .memory = worker.memory.value_or(needs.memory * shares),
      .labels = with_containers(worker.labels, !worker.container_command.empty())};
  const std::string& type =
      needs.gpu_type.empty() ? situation.pool.rental.gpu_type : needs.gpu_type;
  for (int device = 0; device < std::min(needs.devices(), 4096); ++device) {
    capacity.gpus.push_back({.id = std::to_string(device), .model = type});
  }
  for (const auto& [name, volume] : worker.volumes) {
    capacity.volumes.insert(name);
  }
  return capacity;
}

bool is_usable(const Situation& situation, const MachineFacts& machine) {
  const store::MachineRecord& record = machine.record;
  if (record.state == store::MachineState::draining ||
      (record.worker &&
       (record.worker->state == WorkerState::draining || !record.worker->paused.empty()))) {
    return false;
  }
  if (!machine.cut_since) {
    return true;
  }
  return !has_standing_hosts(situation.pool) &&
         (record.is_booting() || situation.now - *machine.cut_since < bearable_cut);
}

class Placer {
 public:
  Placer(const Situation& situation, std::span<const MachineFacts* const> machines, int slots)
      : situation_(situation), gate_room_(situation.demand.gate_room), slots_(slots) {
    for (const Guest& guest : situation.guests) {
      add_known(0, guest.worker, guest.runs);
    }
    // Those that are up come first, so that one that is still on its way can be cancelled.
    for (const bool is_up : {true, false}) {
      for (const MachineFacts* machine : machines) {
        if (machine->record.worker.has_value() == is_up && is_usable(situation, *machine)) {
          add_machine(machine->record);
        }
      }
    }
  }

  Placement place() && {
    for (const store::ReadyClass& line : situation_.demand.lines) {
      if (!explain_misfit(situation_.pool, line.needs)) {
        place_line(line);
      }
    }
    return std::move(result_);
  }

 private:
  void add_known(MachineId id, const store::WorkerRecord& worker,
                 const std::vector<Allotment>& runs) {
    bins_.push_back({.machine = id,
                     .capacity = worker.capacity,
                     .room = Room(worker.capacity, runs, worker.unavailable_gpus)});
  }

  void add_pending(MachineId id, const store::MachinePurpose& purpose) {
    Capacity capacity = least_capacity(situation_, purpose);
    for (const store::ReadyClass& line : situation_.demand.lines) {
      if (line.class_id == purpose.class_id && line.usual &&
          ranks_that_fit(purpose.needs, *line.usual) >= purpose.ranks) {
        capacity = *line.usual;
      }
    }
    bins_.push_back({.machine = id,
                     .capacity = capacity,
                     .room = Room(capacity, {}, {}),
                     .is_pending = true,
                     .is_blank = !purpose.class_id});
  }

  void add_machine(const store::MachineRecord& machine) {
    if (machine.purpose.task) {
      if (!is_too_small(machine)) {
        dedicated_[*machine.purpose.task].push_back(&machine);
      }
    } else if (machine.worker) {
      add_known(machine.id, *machine.worker, machine.runs);
      bins_.back().is_pending = machine.is_booting();
    } else {
      add_pending(machine.id, machine.purpose);
    }
  }

  void place_line(const store::ReadyClass& line) {
    first_with_room_ = 0;
    for (const TaskId task : line.tasks) {
      const auto gate = gate_room_.find(line.gate);
      if (gate != gate_room_.end() && gate->second <= 0) {
        result_.has_prospects |= !line.is_given_up && situation_.state == store::PoolState::active;
        return;
      }
      const bool is_dedicated = situation_.pool.scaling.dedicated || dedicated_.contains(task);
      if (is_dedicated ? place_dedicated(line, task) : place_shared(line)) {
        result_.has_prospects = true;
        if (gate != gate_room_.end()) {
          --gate->second;
        }
      } else if (!is_dedicated) {
        return;
      }
    }
  }

  /// Returns how many of `ranks` it took.
  int take(Bin& bin, const store::ReadyClass& line, int ranks) const {
    if (ranks > 1 && keeps_ranks_together(situation_.pool, line.needs) &&
        std::ssize(Room(bin.room).take_ranks(line.place, line.needs, ranks)) < ranks) {
      return 0;
    }
    const auto taken = static_cast<int>(bin.room.take_ranks(line.place, line.needs, ranks).size());
    return std::exchange(bin.is_blank, false) ? std::max(taken, 1) : taken;
  }

  /// Holds a machine to wait for them, if another would find the same GPUs taken.
  bool awaits_shared_gpus(const store::ReadyClass& line) {
    if (!needs_shared_gpus(situation_.pool, line.needs)) {
      return false;
    }
    const Needs all = needs_of_ranks(line.needs, line.needs.processes());
    const auto waiter = std::ranges::find_if(bins_, [&](const Bin& bin) {
      return (bin.is_pending || could_ever_fit(all, bin.capacity)) &&
             bin.room.lacks(all) == Resource::gpus;
    });
    if (waiter == bins_.end()) {
      return false;
    }
    result_.held.insert(waiter->machine);
    result_.has_prospects = true;
    return true;
  }

  bool may_order(const store::ReadyClass& line, int count) {
    if (line.is_given_up || situation_.state != store::PoolState::active ||
        situation_.refused.contains(line.class_id)) {
      return false;
    }
    if (situation_.resting.contains(line.class_id)) {
      // A pool of hosts has no others to hope for.
      result_.has_prospects |= !has_standing_hosts(situation_.pool);
      return false;
    }
    result_.lacks_slots |= count > slots_;
    return count <= slots_;
  }

  const store::MachinePurpose& order(const store::ReadyClass& line, std::optional<TaskId> task) {
    --slots_;
    result_.orders.push_back({.class_id = line.class_id,
                              .needs = line.needs,
                              .ranks = ranks_per_machine(situation_.pool, line.needs),
                              .task = task});
    return result_.orders.back();
  }

  bool place_shared(const store::ReadyClass& line) {
    int left = line.needs.processes();
    std::vector<std::size_t> used;
    std::map<std::size_t, Bin> before;
    for (std::size_t index = first_with_room_; left > 0; ++index) {
      if (index == bins_.size()) {
        if (awaits_shared_gpus(line) || !may_order(line, 1)) {
          break;
        }
        add_pending(0, order(line, std::nullopt));
      }
      if (line.needs.processes() > 1) {
        before.emplace(index, bins_[index]);
      }
      if (const int taken = take(bins_[index], line, left); taken > 0) {
        left -= taken;
        used.push_back(index);
        first_with_room_ = index;
      }
    }
    const bool starts_now = left == 0 && std::ranges::none_of(used, [&](std::size_t index) {
                              return bins_[index].is_pending;
                            });
    const int share = ranks_per_machine(situation_.pool, line.needs);
    for (const std::size_t index : used) {
      const Bin& bin = bins_[index];
      // While ranks lack room, a machine that holds too few of them only takes up a slot.
      if (left == 0 || (!line.is_given_up && ranks_that_fit(line.needs, bin.capacity) >= share)) {
        (starts_now ? result_.wanted : result_.held).insert(bin.machine);
      }
    }
    if (left > 0) {
      // Ranks start together or not at all, so the tasks behind them may use that room.
      for (auto& [index, bin] : before) {
        bins_[index] = std::move(bin);
      }
    }
    return left == 0;
  }

  bool place_dedicated(const store::ReadyClass& line, TaskId task) {
    const std::vector<const store::MachineRecord*>& own = dedicated_[task];
    const int share = ranks_per_machine(situation_.pool, line.needs);
    const int missing =
        std::max((line.needs.processes() + share - 1) / share - static_cast<int>(own.size()), 0);
    const bool starts_now =
        missing == 0 && std::ranges::none_of(own, &store::MachineRecord::is_booting);
    for (const store::MachineRecord* machine : own) {
      (starts_now ? result_.wanted : result_.held).insert(machine->id);
    }
    // A task that has no machine yet does not pass one that waits for slots.
    if (missing > 0 && ((result_.lacks_slots && own.empty()) || !may_order(line, missing))) {
      return false;
    }
    for (int count = 0; count < missing; ++count) {
      order(line, task);
    }
    return true;
  }

  const Situation& situation_;
  std::map<std::int64_t, std::int64_t> gate_room_;
  int slots_;
  std::vector<Bin> bins_;
  /// For the tasks of the present line.
  std::size_t first_with_room_ = 0;
  std::map<TaskId, std::vector<const store::MachineRecord*>> dedicated_;
  Placement result_;
};

}  // namespace

Placement place_demand(const Situation& situation, std::span<const MachineFacts* const> machines,
                       int slots) {
  Placement placement = Placer(situation, machines, slots).place();
  placement.wanted.erase(0);
  placement.held.erase(0);
  return placement;
}

bool is_too_small(const store::MachineRecord& machine) {
  return machine.worker && machine.purpose.class_id &&
         ranks_that_fit(machine.purpose.needs, machine.worker->capacity) < machine.purpose.ranks;
}

}  // namespace jobq::provisioners
