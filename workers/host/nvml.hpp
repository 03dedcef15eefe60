#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workers/host/gpu_use.hpp"
#include "workers/host/nvml_abi.hpp"

namespace jobq::workers {

struct NvmlDevice {
  /// As nvidia-smi numbers them, which is in PCI bus order.
  unsigned index = 0;
  std::string uuid;
  std::string model;
  nvml::Device* handle = nullptr;
};

/// NVIDIA's management library, loaded at run time. A host without it has no devices.
class Nvml {
 public:
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  [[nodiscard]] const std::vector<NvmlDevice>& devices() const { return devices_; }

  /// Why the library, although it is installed, lists no devices or not all of them.
  [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }

  /// What the driver will not tell is left at zero.
  [[nodiscard]] GpuUse use_of(const NvmlDevice& device) const;

  /// Without a utilisation where the driver will not tell, as for a device that MIG has divided.
  [[nodiscard]] GpuLoad load_of(const NvmlDevice& device) const;

 private:
  template <typename... Arguments>
  nvml::Status call(const char* function, Arguments... arguments) const;

  void list_devices();
  [[nodiscard]] std::string explain(nvml::Status status) const;
  [[nodiscard]] std::string text(const char* function, nvml::Device* device) const;
  [[nodiscard]] std::vector<GpuProcess> processes(const char* function, nvml::Device* device) const;

  void* library_;
  bool started_ = false;
  std::vector<NvmlDevice> devices_;
  std::vector<std::string> problems_;
};

}  // namespace jobq::workers
