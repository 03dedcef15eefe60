#pragma once

#include <cstdint>
#include <string>

namespace jobq {

/// The CPUs that this process may use, going by its affinity and its cgroup's quota.
int usable_cpus();

/// In bytes: the host's memory, or its cgroup's limit if that is lower.
std::int64_t usable_memory();

/// The address by which other hosts most likely reach this one. Nothing is sent to find it.
std::string host_address();

}  // namespace jobq
