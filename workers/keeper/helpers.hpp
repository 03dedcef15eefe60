#pragma once

#include <set>
#include <vector>

namespace jobq::workers {

/// Those among a task's processes that must not get SIGTERM, because one that handles the signal
/// needs them until it has saved. They end by themselves when it does.
std::set<int> helpers_of_trainers(const std::vector<int>& pids);

}  // namespace jobq::workers
