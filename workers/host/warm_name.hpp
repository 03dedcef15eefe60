#pragma once

#include <string>
#include <string_view>

#include "base/processes.hpp"

namespace jobq::workers {

/// What `ps` calls a keeper's warm process, which is among its children but belongs to no task.
inline constexpr std::string_view warm_process_name = "jq-warm";

inline bool is_warm_process(int pid) {
  return read_process_file(pid, "comm") == std::string(warm_process_name) + "\n";
}

}  // namespace jobq::workers
