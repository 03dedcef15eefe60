#pragma once

#include <cstdint>

namespace jobq::workers {

/// The CPUs that this process may use, going by its affinity and its cgroup's quota.
int usable_cpus();

/// In bytes: the host's memory, or its cgroup's limit if that is lower.
std::int64_t usable_memory();

}  // namespace jobq::workers
