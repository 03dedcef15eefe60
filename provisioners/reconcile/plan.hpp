#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "provisioners/reconcile/situation.hpp"

namespace jobq::provisioners {

struct Change {
  MachineId machine = 0;
  store::MachineState to = store::MachineState::running;
  std::string reason;
  std::optional<store::Fault> fault;
  /// It is void if the machine has claimed a task meanwhile.
  bool only_if_idle = false;
};

struct Plan {
  /// At most one for each machine.
  std::vector<Change> changes;
  /// The machines to make, the most urgent first.
  std::vector<store::MachinePurpose> orders;
  /// The machines that have room for a ready task now.
  std::set<MachineId> wanted;
  bool is_out_of_money = false;
  /// A task of the pool is running, or will be without anyone's help.
  bool has_prospects = false;
};

/// What should happen next. It depends on nothing but `situation`, and changes nothing.
Plan decide(const Situation& situation);

}  // namespace jobq::provisioners
