#pragma once

#include <string>

#include "base/errors.hpp"
#include "queue/store/writer.hpp"

// A row that cannot be read fails the task that it belongs to. Thrown out of an exchange, its error
// would stop every worker from doing anything else.

namespace jobq {

/// Fails a ready task, and returns true, if it cannot be read well enough to be started.
bool fail_if_damaged(Writer& writer, TaskId task);

void fail_damaged_run(Writer& writer, const RunId& run, const DamagedRowError& error);

}  // namespace jobq
