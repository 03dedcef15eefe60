#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace jobq::workers {

struct GpuProcess {
  /// In the host's numbering, which means nothing inside a container.
  unsigned pid = 0;
  std::optional<std::int64_t> memory;
};

/// What the driver says about one device, with memory in bytes. A container sees in the lists
/// only its own processes, or none.
struct GpuUse {
  /// It has fallen off the bus.
  bool lost = false;
  std::int64_t total = 0;
  std::int64_t used = 0;
  std::vector<GpuProcess> computing;
  std::vector<GpuProcess> drawing;
};

struct GpuLoad {
  /// In percent.
  std::optional<double> utilisation;
  /// Of the time, in percent, in which its memory was read or written.
  double memory_traffic = 0;
  GpuUse use;
};

enum class GpuActivity : std::uint8_t { idle, working, spinning };

/// What a run's devices do together. A collective of NCCL waits in a kernel that keeps its device
/// fully busy, and moves nothing in its memory. That is `spinning` if all devices do it, and `idle`
/// if the others rest. A device of which the driver tells nothing rests.
GpuActivity activity_of(const std::vector<GpuLoad>& loads, bool may_spin);

/// Whether someone is working on the device, as opposed to showing a desktop on it.
bool looks_busy(const GpuUse& use);

}  // namespace jobq::workers
