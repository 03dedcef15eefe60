#pragma once

#include <optional>

#include "provisioners/reconcile/budget.hpp"
#include "provisioners/reconcile/plan.hpp"

namespace jobq::provisioners {

/// What must become of a machine whatever the demand: it has booted, failed, been taken away, or
/// missed a deadline, or its pool is closing.
std::optional<Change> next_in_life(const Situation& situation, Funds funds,
                                   const MachineFacts& machine);

}  // namespace jobq::provisioners
