#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace jobq::ml {

/// An environment variable; an empty one counts as unset.
inline std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

inline bool is_gpu_allotted() {
  return variable("CUDA_VISIBLE_DEVICES").value_or("-1") != "-1";
}

}  // namespace jobq::ml
