#include "provisioners/reconcile/links.hpp"

#include <algorithm>
#include <utility>

#include "provisioners/make_provisioner.hpp"
#include "queue/model/pool_fit.hpp"

namespace jobq::provisioners {

void Links::tend(const ProvisionerContext& context, const Situation& situation,
                 const Inventory& inventory) {
  std::map<MachineId, Link> kept;
  for (const MachineFacts& facts : situation.machines) {
    const store::MachineRecord& record = facts.record;
    const Machine* machine = inventory.find(record.id);
    if (!machine || !machine->access || machine->state != Machine::State::running ||
        record.state == store::MachineState::requested ||
        record.state >= store::MachineState::destroying) {
      continue;
    }
    Link link = std::move(links_[record.id]);
    const bool is_retiring = record.state == store::MachineState::retiring;
    if (!link.connection || link.access != *machine->access) {
      link.connection.reset();
      const Needs needs = needs_of_ranks(record.purpose.needs, record.purpose.ranks);
      link = {.access = *machine->access,
              .connection = std::make_unique<MachineConnection>(
                  queue_, context_for_worker(context, needs), record.id, *machine->access)};
    }
    if (is_retiring && !std::exchange(link.is_retiring, true)) {
      link.connection->retire();
    }
    kept[record.id] = std::move(link);
  }
  links_ = std::move(kept);
}

void Links::describe(Situation& situation) {
  const std::map<MachineId, Instant> before = std::exchange(cut_since_, {});
  for (MachineFacts& facts : situation.machines) {
    const MachineId id = facts.record.id;
    if (links_.contains(id) && links_.at(id).connection) {
      const Link& link = links_.at(id);
      facts.link = link.connection->status();
      // A machine whose set-up failed, or whose worker has left, can still be cleared up.
      if (facts.record.state == store::MachineState::retiring && !link.is_retiring &&
          (facts.link->is_hopeless || facts.record.worker)) {
        facts.link->trouble.clear();
      }
    }
    const bool is_cut = facts.link ? !facts.link->trouble.empty()
                                   : facts.reported && facts.reported != Machine::State::running;
    if (is_cut) {
      facts.cut_since = cut_since_[id] = before.contains(id) ? before.at(id) : situation.now;
    }
  }
}

bool Links::is_any_retiring() const {
  return std::ranges::any_of(links_, [](const auto& entry) {
    const Link& link = entry.second;
    if (!link.connection || !link.is_retiring) {
      return false;
    }
    const MachineConnection::Status status = link.connection->status();
    return status.trouble.empty() && !status.is_retired;
  });
}

}  // namespace jobq::provisioners
