#pragma once

#include <vector>

#include "queue/store/records.hpp"
#include "queue/store/store.hpp"

namespace jobq::store {

/// Whether a task that `worker` could take is ready, or will be without anyone's help: after a
/// delay, after work that `others` or a pool will do, or when one of them that has gone quiet is
/// given up.
bool has_work_coming(Store& store, const WorkerRecord& worker, std::vector<WorkerRecord> others);

/// The same for pools that have nothing to do now.
bool has_work_coming_for_pools(Database& db);

}  // namespace jobq::store
