#pragma once

#include <string>
#include <vector>

#include "queue/intake/task_request.hpp"

namespace jobq::intake {

/// Lays one entry of `--from` or `spawn` over `defaults`. Throws UsageError, naming the key.
TaskRequest read_request(const JsonValue& entry, TaskRequest defaults);

/// The words of a `command`: an array, or under `shell` also one string. Throws UsageError.
std::vector<std::string> read_command(const JsonValue& command, bool shell);

}  // namespace jobq::intake
