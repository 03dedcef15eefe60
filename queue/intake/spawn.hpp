#pragma once

#include <string_view>
#include <vector>

#include "queue/model/task_spec.hpp"
#include "queue/storage/storage.hpp"

namespace jobq::intake {

/// Reads the value of a `spawn` event: a JSON array of the lines that `--from` takes. Relative
/// paths start at `parent.cwd`, jobs are looked up with `parent.environment`, and uploads go to
/// `storage`. Throws UsageError, naming the entry.
std::vector<TaskSpec> read_spawn(std::string_view json, const Origin& parent,
                                 const storage::Storage& storage);

}  // namespace jobq::intake
