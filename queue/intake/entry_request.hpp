#pragma once

#include "queue/intake/task_request.hpp"

namespace jobq {

/// Lays one entry of `--from` or `spawn` over `defaults`. Throws UsageError, naming the key.
TaskRequest read_request(const JsonValue& entry, TaskRequest defaults);

}  // namespace jobq
