#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/process_identity.hpp"

// What /proc says about the processes of this host.

namespace jobq {

struct ProcessStatus {
  int pid = 0;
  int parent = 0;
  int session = 0;
  /// Dead, and only waiting for its parent to notice.
  bool zombie = false;
  /// In clock ticks since the boot.
  std::int64_t start_time = 0;
  /// Its own, and that of the children that it has reaped.
  Millis cpu{0};
};

Millis from_clock_ticks(std::int64_t ticks);

/// Nullopt if there is no such process.
std::optional<ProcessStatus> process_status(int pid);

std::vector<ProcessStatus> all_processes();

/// The processes among `all` that descend from one of `roots`, parents before their children.
std::vector<int> descendants_of(const std::vector<int>& roots,
                                const std::vector<ProcessStatus>& all);

/// A file of /proc/PID; empty if the process is gone or hides it.
std::string read_process_file(int pid, const std::string& name);

std::string host_name();

const ProcessIdentity& own_identity();

/// True only when that is certain. A process on another host or in another container may be alive.
bool is_known_dead(const ProcessIdentity& process);

}  // namespace jobq
