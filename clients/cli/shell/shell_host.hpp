#pragma once

#include <string>
#include <vector>

#include "queue/store/records.hpp"
#include "queue/store/store.hpp"

// Which hosts a terminal can be joined to, and how.

namespace jobq::cli {

/// Throws UsageError if a task with these needs is bound to start where it cannot be reached.
void require_reachable_pool(store::Store& store, Needs needs);

/// A command that runs `attach_shell` on the worker's host. Throws UserError if there is none.
std::vector<std::string> attach_command(store::Store& store, const store::WorkerRecord& worker,
                                        const std::string& socket);

}  // namespace jobq::cli
