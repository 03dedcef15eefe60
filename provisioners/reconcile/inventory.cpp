#include "provisioners/reconcile/inventory.hpp"

#include <algorithm>
#include <utility>

namespace jobq::provisioners {

void Inventory::after_create(MachineId id, const std::optional<Machine>& made, Instant now) {
  entries_[id] = {.machine = made, .asked_at = now};
}

void Inventory::after_listing(const std::vector<Machine>& listed,
                              std::span<const store::MachineRecord> known, Instant started,
                              Millis lag) {
  std::map<MachineId, Entry> before = std::exchange(entries_, {});
  strays_ = listed;
  for (const store::MachineRecord& record : known) {
    Entry entry = before.try_emplace(record.id, Entry{.asked_at = start_}).first->second;
    const std::string instance =
        entry.machine ? entry.machine->instance : record.particulars.instance;
    const auto found = std::ranges::find_if(strays_, [&](const Machine& machine) {
      return machine.id == record.id && (instance.empty() || machine.instance == instance);
    });
    entry.is_listed = found != strays_.end();
    entry.was_listed = entry.was_listed || entry.is_listed || record.particulars.was_listed;
    if (entry.is_listed) {
      entry.machine = *found;
      entry.omissions = 0;
      strays_.erase(found);
    } else if (entry.was_listed || started - entry.asked_at >= lag) {
      ++entry.omissions;
    }
    // A listing in pages can miss one, so a surprise has to be heard twice.
    const bool is_expected = record.state == store::MachineState::destroying || !entry.was_listed;
    entry.is_gone = entry.omissions >= (is_expected ? 1 : 2);
    entries_[record.id] = std::move(entry);
  }
}

const Machine* Inventory::find(MachineId id) const {
  const auto entry = entries_.find(id);
  if (entry == entries_.end()) {
    return nullptr;
  }
  const std::optional<Machine>& machine = entry->second.machine;
  return machine ? &*machine : nullptr;
}

bool Inventory::is_listed(MachineId id) const {
  return entries_.contains(id) && entries_.at(id).is_listed;
}

bool Inventory::is_gone(MachineId id) const {
  return entries_.contains(id) && entries_.at(id).is_gone;
}

}  // namespace jobq::provisioners
