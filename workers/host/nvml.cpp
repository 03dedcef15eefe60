#include "workers/host/nvml.hpp"

#include <dlfcn.h>

#include <array>
#include <format>

namespace jobq::workers {

template <typename... Arguments>
nvml::Status Nvml::call(const char* function, Arguments... arguments) const {
  constexpr nvml::Status function_not_found = 13;
  auto* address = reinterpret_cast<nvml::Status (*)(Arguments...)>(::dlsym(library_, function));
  return address ? address(arguments...) : function_not_found;
}

// The library is never closed, since its threads may outlive nvmlShutdown.
Nvml::Nvml() : library_(::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)) {
  if (library_ == nullptr) {
    return;
  }
  const nvml::Status status = call("nvmlInit_v2");
  started_ = status == nvml::success;
  if (started_) {
    list_devices();
  } else {
    problems_.push_back("NVML is installed but does not start: " + explain(status));
  }
}

Nvml::~Nvml() {
  if (started_) {
    call("nvmlShutdown");
  }
}

void Nvml::list_devices() {
  unsigned count = 0;
  if (const nvml::Status status = call("nvmlDeviceGetCount_v2", &count); status != nvml::success) {
    problems_.push_back("NVML cannot count the GPUs: " + explain(status));
    return;
  }
  for (unsigned index = 0; index < count; ++index) {
    nvml::Device* handle = nullptr;
    const nvml::Status status = call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
    if (status != nvml::success) {
      problems_.push_back(std::format("NVML cannot reach GPU {}: {}", index, explain(status)));
      continue;
    }
    devices_.push_back({.index = index,
                        .uuid = text("nvmlDeviceGetUUID", handle),
                        .model = text("nvmlDeviceGetName", handle),
                        .handle = handle});
  }
}

GpuUse Nvml::use_of(const NvmlDevice& device) const {
  nvml::MemoryV2 memory;
  nvml::Status status = call("nvmlDeviceGetMemoryInfo_v2", device.handle, &memory);
  if (status != nvml::success) {
    nvml::MemoryV1 older;
    status = call("nvmlDeviceGetMemoryInfo", device.handle, &older);
    memory = {.total = older.total, .used = older.used};
  }
  return {.lost = status == nvml::gpu_is_lost,
          .total = static_cast<std::int64_t>(memory.total),
          .used = static_cast<std::int64_t>(memory.used),
          .computing = processes("nvmlDeviceGetComputeRunningProcesses", device.handle),
          .drawing = processes("nvmlDeviceGetGraphicsRunningProcesses", device.handle)};
}

GpuLoad Nvml::load_of(const NvmlDevice& device) const {
  nvml::Utilisation rates;
  if (call("nvmlDeviceGetUtilizationRates", device.handle, &rates) != nvml::success) {
    return {.use = use_of(device)};
  }
  return {.utilisation = rates.gpu,
          .memory_traffic = static_cast<double>(rates.memory),
          .use = use_of(device)};
}

std::string Nvml::explain(nvml::Status status) const {
  auto* name =
      reinterpret_cast<const char* (*)(nvml::Status)>(::dlsym(library_, "nvmlErrorString"));
  return name ? name(status) : std::format("error {}", status);
}

std::string Nvml::text(const char* function, nvml::Device* device) const {
  std::array<char, nvml::text_size + 1> buffer{};
  return call(function, device, buffer.data(), nvml::text_size) == nvml::success ? buffer.data()
                                                                                 : "";
}

std::vector<GpuProcess> Nvml::processes(const char* function, nvml::Device* device) const {
  constexpr unsigned spare = 32;  // For processes that start between two calls.
  unsigned count = spare;
  std::vector<nvml::Process> listed(count);
  nvml::Status status = call(function, device, &count, listed.data());
  if (status == nvml::insufficient_size) {
    count += spare;
    listed.resize(count);
    status = call(function, device, &count, listed.data());
  }
  listed.resize(status == nvml::success ? count : 0);

  std::vector<GpuProcess> found;
  found.reserve(listed.size());
  for (const auto& [pid, memory] : listed) {
    found.push_back({.pid = pid});
    if (memory != nvml::not_available) {
      found.back().memory = static_cast<std::int64_t>(memory);
    }
  }
  return found;
}

}  // namespace jobq::workers
