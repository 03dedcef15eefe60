#pragma once

#include <string_view>

namespace jobq {

/// Carries `--preload` among a task's extra variables. The task itself never sees it.
inline constexpr const char* preload_variable = "JQ_PRELOAD";

/// Such as `python` and `.venv/bin/python3.12`.
inline bool names_python(std::string_view program) {
  return program.substr(program.rfind('/') + 1).starts_with("python");
}

}  // namespace jobq
