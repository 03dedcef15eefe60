#pragma once

#include <cstdint>
#include <string>

namespace jobq {

/// Names one process for all time: a pid alone is reused.
struct ProcessIdentity {
  /// The host's name and machine id.
  std::string machine;
  std::string boot_id;
  std::int64_t pid_namespace = 0;
  int pid = 0;
  /// In clock ticks since boot.
  std::int64_t start_time = 0;

  bool operator==(const ProcessIdentity&) const = default;
};

}  // namespace jobq
