#pragma once

#include <functional>
#include <vector>

#include "queue/store/upkeep/prune.hpp"
#include "queue/store/writer.hpp"

namespace jobq::store {

/// Takes tasks that nothing needs, each before its children.
using PruneStep = std::function<void(Writer&, const std::vector<TaskId>&)>;

/// Hands the selected tasks and their descendants to `step`, in many short transactions that a dry
/// run rolls back, and returns those that must be spared. `before_removal` follows each, while the
/// files that it has put in the trash are still there. On a full disk the reserve is given up.
std::vector<Untouched> for_each_prunable(
    Store& store, const Selection& selection, const PruneOptions& options, const PruneStep& step,
    const std::function<void()>& before_removal = [] {});

}  // namespace jobq::store
