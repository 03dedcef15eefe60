#pragma once

#include "workers/data/run_data.hpp"
#include "workers/keeper/orders.hpp"
#include "workers/run/workplace.hpp"

namespace jobq::workers {

/// The submitter's environment with `--env` over it, less what was meant for an enclosing task.
Environment inherited_environment(const protocol::Start& start);

/// Turns a start into an order for a keeper, all but its GPU locks: resolves paths, placeholders
/// and the job, sets the task protocol's variables, and writes its files to the spool. Throws
/// UserError if the task itself is at fault.
RunOrder prepare_run(const protocol::Start& start, const Workplace& workplace,
                     const DataPlaces& data,
                     const std::optional<protocol::Launch>& launch = std::nullopt);

}  // namespace jobq::workers
