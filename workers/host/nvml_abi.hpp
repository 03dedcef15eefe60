#pragma once

// The part of NVIDIA's nvml.h that jobq uses, so that building needs no CUDA toolkit.

namespace jobq::workers::nvml {

using Status = int;
inline constexpr Status success = 0;
inline constexpr Status insufficient_size = 7;
inline constexpr Status gpu_is_lost = 15;

/// Enough for a name or a UUID.
inline constexpr unsigned text_size = 96;
inline constexpr unsigned long long not_available = ~0ULL;

struct Device;

/// nvmlMemory_t. On recent drivers `used` includes what the driver keeps for itself.
struct MemoryV1 {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

/// nvmlMemory_v2_t, from driver 510 on.
struct MemoryV2 {
  unsigned version = sizeof(MemoryV2) | (2U << 24U);
  unsigned long long total = 0;
  unsigned long long reserved = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

/// nvmlUtilization_t: the parts of the driver's last period, in percent, in which each was busy.
struct Utilisation {
  unsigned gpu = 0;
  unsigned memory = 0;
};

/// nvmlProcessInfo_v1_t, which every driver has.
struct Process {
  unsigned pid = 0;
  unsigned long long memory = 0;
};

}  // namespace jobq::workers::nvml
