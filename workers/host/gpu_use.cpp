#include "workers/host/gpu_use.hpp"

#include <algorithm>

namespace jobq::workers {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// Less than a CUDA context takes, and more than an idle MPS server.
constexpr std::int64_t least_computation = 64 * mebibyte;

/// More than the driver holds without naming a process.
constexpr std::int64_t least_hidden_work = 1024 * mebibyte;

}  // namespace

bool looks_busy(const GpuUse& use) {
  // Browsers and remote desktops are in both lists.
  const bool is_computing = std::ranges::any_of(use.computing, [&use](const GpuProcess& process) {
    return process.memory.value_or(least_computation) >= least_computation &&
           std::ranges::count(use.drawing, process.pid, &GpuProcess::pid) == 0;
  });
  std::int64_t beyond_desktop = use.used;
  for (const GpuProcess& process : use.drawing) {
    beyond_desktop -= process.memory.value_or(0);
  }
  return is_computing || beyond_desktop >= least_hidden_work || use.used > use.total / 2;
}

GpuActivity activity_of(const std::vector<GpuLoad>& loads, bool may_spin) {
  constexpr double a_desktop = 5;
  const auto spins = [&](const GpuLoad& load) {
    return may_spin && load.utilisation.value_or(0) >= 99 && load.memory_traffic == 0;
  };
  const auto works = [&](const GpuLoad& load) {
    return load.utilisation.value_or(0) >= a_desktop && !spins(load);
  };
  if (std::ranges::any_of(loads, works)) {
    return GpuActivity::working;
  }
  return !loads.empty() && std::ranges::all_of(loads, spins) ? GpuActivity::spinning
                                                             : GpuActivity::idle;
}

}  // namespace jobq::workers
