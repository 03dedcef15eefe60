#pragma once

#include <span>

#include "queue/store/records.hpp"

namespace jobq {

/// Whether a task that `worker` could take is ready, or will be without anyone's help: after a
/// delay, after work that `others` are doing, or when one of them that has gone quiet is given up.
bool has_work_coming(Database& db, Instant now, const WorkerRecord& worker,
                     std::span<const WorkerRecord> others);

}  // namespace jobq
