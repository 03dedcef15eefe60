#pragma once

#include <vector>

#include "base/processes.hpp"

namespace jobq::workers {

std::vector<int> find_descendants(int root);

/// The process that a keeper started, then its descendants, with the orphans that the keeper has
/// adopted. Empty if the first has gone.
std::vector<ProcessStatus> processes_of_run(int first);

}  // namespace jobq::workers
