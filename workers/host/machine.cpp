#include "workers/host/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "workers/host/cgroup.hpp"

namespace jobq::workers {
namespace {

int cpus_in_affinity() {
  // One cpu_set_t holds 1,024 CPUs, and the call fails on a kernel that allows for more.
  std::array<cpu_set_t, 8> mask{};
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
    return static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
  }
  return CPU_COUNT_S(sizeof mask, mask.data());
}

}  // namespace

int usable_cpus() {
  const double cpus = cpus_in_affinity();
  const double quota = Cgroups::of_this_process().cpu_quota().value_or(cpus);
  return std::max(1, static_cast<int>(std::ceil(std::min(cpus, quota))));
}

std::int64_t usable_memory() {
  const std::int64_t installed = std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
  return std::min(installed, Cgroups::of_this_process().memory_limit().value_or(installed));
}

}  // namespace jobq::workers
