#pragma once

#include <string>

#include "workers/keeper/orders.hpp"
#include "workers/link/link.hpp"
#include "workers/run/workplace.hpp"

namespace jobq::workers {

/// For a run whose keeper is gone: what the keeper recorded, else that it was lost for this reason.
Exit recorded_exit(const Spool& spool, const RunId& run, const std::string& reason);

/// Winds up a dead worker of this host, whose spool the caller has taken over: kills what is left
/// of its tasks, delivers what they reported, and gives back to the queue those that had not
/// finished. If it throws, it can be done again.
void recover(const Workplace& dead, Link& link);

}  // namespace jobq::workers
