#pragma once

#include <optional>

#include "base/errors.hpp"
#include "queue/model/task_spec.hpp"
#include "queue/store/writer.hpp"

// A row that cannot be read fails the task that it belongs to. Thrown out of an exchange, its error
// would stop every worker from doing anything else.

namespace jobq::store {

/// Of a ready task. If that cannot be read well enough to be started, fails it and returns nullopt.
std::optional<Program> program_or_fail(Writer& writer, TaskId task);

void fail_damaged_run(Writer& writer, const RunId& run, const DamagedRowError& error);

}  // namespace jobq::store
