#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

// The metrics that workers measure, and that no task may report.

namespace jobq {

/// In percent of one core.
inline constexpr std::string_view cpu_sample = "sys/cpu";
/// In bytes.
inline constexpr std::string_view memory_sample = "sys/memory";
/// In percent: the mean of the rank's GPUs.
inline constexpr std::string_view gpu_util_sample = "sys/gpu_util";
/// In bytes: the sum of the rank's GPUs.
inline constexpr std::string_view gpu_memory_sample = "sys/gpu_memory";

/// A rank with several GPUs also has those two for each of them.
inline std::string sample_of_device(std::string_view name, const std::string& device) {
  return std::string(name) + '/' + device;
}

inline bool is_sample_name(std::string_view name) {
  return name.starts_with("sys/");
}

inline std::string reserved_name_complaint(std::string_view name) {
  return "the metric " + quote(name) + " needs another name: those under sys/ are the worker's";
}

}  // namespace jobq
