// A libnvidia-ml.so.1 that answers from the file named by $NVML_STAND_IN, read at every call.
// Sizes are in MiB, and each line after a `gpu` line describes that device:
//
//   mismatch               the library does not start
//   old-driver             there is no nvmlDeviceGetMemoryInfo_v2
//   gpu TOTAL MODEL
//   compute PID SIZE       a listed process; a size of -1 is "not available"
//   graphics PID SIZE
//   hidden SIZE            memory whose process is in another container
//   busy PERCENT           without it, the utilisation is not supported
//   traffic PERCENT        of its memory
//   lost

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "workers/host/nvml_abi.hpp"

namespace jobq::workers::nvml {

struct Device {};

namespace {

constexpr unsigned long long mebibyte = 1 << 20;
constexpr unsigned long long reserved = 500 * mebibyte;
constexpr Status not_supported = 3;
constexpr Status version_mismatch = 18;

struct Card {
  std::string model;
  unsigned long long total = 0;
  unsigned long long used = 0;
  std::vector<Process> compute;
  std::vector<Process> graphics;
  std::optional<unsigned> busy;
  unsigned traffic = 0;
  bool lost = false;
};

struct Host {
  bool mismatch = false;
  bool old_driver = false;
  std::vector<Card> cards;
};

void read_process(std::istream& file, std::vector<Process>& list, Card& card) {
  unsigned pid = 0;
  long long size = 0;
  file >> pid >> size;
  list.push_back({pid, size < 0 ? not_available : size * mebibyte});
  card.used += std::max(size, 0LL) * mebibyte;
}

Host read_host() {
  Host host;
  const char* path = std::getenv("NVML_STAND_IN");
  std::ifstream file(path ? path : "");
  for (std::string word; file >> word;) {
    unsigned long long size = 0;
    if (word == "mismatch") {
      host.mismatch = true;
    } else if (word == "old-driver") {
      host.old_driver = true;
    } else if (word == "gpu") {
      file >> size;
      host.cards.push_back({.total = size * mebibyte});
      std::getline(file >> std::ws, host.cards.back().model);
    } else if (word == "compute") {
      read_process(file, host.cards.back().compute, host.cards.back());
    } else if (word == "graphics") {
      read_process(file, host.cards.back().graphics, host.cards.back());
    } else if (word == "hidden") {
      file >> size;
      host.cards.back().used += size * mebibyte;
    } else if (word == "busy") {
      file >> host.cards.back().busy.emplace();
    } else if (word == "traffic") {
      file >> host.cards.back().traffic;
    } else if (word == "lost") {
      host.cards.back().lost = true;
    }
  }
  return host;
}

std::array<Device, 16> handles;

Card card_of(const Device* device) {
  return read_host().cards.at(device - handles.data());
}

Status list(const std::vector<Process>& processes, unsigned* count, Process* out) {
  const bool fits = processes.size() <= *count;
  *count = processes.size();
  if (fits) {
    std::ranges::copy(processes, out);
  }
  return fits ? success : insufficient_size;
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): found by dlsym.
extern "C" {

Status nvmlInit_v2() {
  return read_host().mismatch ? version_mismatch : success;
}

Status nvmlShutdown() {
  return success;
}

const char* nvmlErrorString(Status status) {
  return status == version_mismatch ? "Driver/library version mismatch" : "GPU is lost";
}

Status nvmlDeviceGetCount_v2(unsigned* count) {
  *count = read_host().cards.size();
  return success;
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device** device) {
  *device = &handles.at(index);
  return card_of(*device).lost ? gpu_is_lost : success;
}

Status nvmlDeviceGetName(Device* device, char* name, unsigned size) {
  std::snprintf(name, size, "%s", card_of(device).model.c_str());
  return success;
}

Status nvmlDeviceGetUUID(Device* device, char* uuid, unsigned size) {
  std::snprintf(uuid, size, "GPU-%tdbadcafe-0000-0000-0000-000000000000", device - handles.data());
  return success;
}

Status nvmlDeviceGetMemoryInfo(Device* device, MemoryV1* memory) {
  const Card card = card_of(device);
  *memory = {.total = card.total, .free = card.total - card.used, .used = card.used};
  return card.lost ? gpu_is_lost : success;
}

Status nvmlDeviceGetMemoryInfo_v2(Device* device, MemoryV2* memory) {
  if (read_host().old_driver || memory->version != 0x02000028) {
    return not_supported;
  }
  const Card card = card_of(device);
  *memory = {.total = card.total,
             .reserved = reserved,
             .free = card.total - card.used - reserved,
             .used = card.used};
  return card.lost ? gpu_is_lost : success;
}

Status nvmlDeviceGetUtilizationRates(Device* device, Utilisation* rates) {
  const Card card = card_of(device);
  *rates = {.gpu = card.busy.value_or(0), .memory = card.traffic};
  return card.busy ? success : not_supported;
}

Status nvmlDeviceGetComputeRunningProcesses(Device* device, unsigned* count, Process* out) {
  return list(card_of(device).compute, count, out);
}

Status nvmlDeviceGetGraphicsRunningProcesses(Device* device, unsigned* count, Process* out) {
  return list(card_of(device).graphics, count, out);
}
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace jobq::workers::nvml
