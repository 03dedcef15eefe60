#pragma once

#include "queue/model/pool.hpp"

namespace jobq::provisioners {

/// Throws UsageError for a pool that could not work as it is written.
void check_pool(const PoolSpec& pool);

}  // namespace jobq::provisioners
