#pragma once

#include <set>
#include <span>
#include <vector>

#include "provisioners/reconcile/situation.hpp"

namespace jobq::provisioners {

/// Where the ready tasks would go, in their order. The workers do the real claiming.
struct Placement {
  std::vector<store::MachinePurpose> orders;
  /// These could start a task now.
  std::set<MachineId> wanted;
  /// These will, once they or the machines for the other ranks are up.
  std::set<MachineId> held;
  /// Some task has a place, or lacks only its turn in its group or another try at the provider.
  bool has_prospects = false;
  /// Some task would have a machine made, if the pool were not at its maximum.
  bool lacks_slots = false;
};

/// Fills `machines`, and then up to `slots` new ones.
Placement place_demand(const Situation& situation, std::span<const MachineFacts* const> machines,
                       int slots);

/// Whether it has turned out unable to hold what it was made for.
bool is_too_small(const store::MachineRecord& machine);

}  // namespace jobq::provisioners
