#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.hpp"

namespace jobq::workers {

/// The cgroups that a process is in, of either version, and the limits that they put on it.
class Cgroups {
 public:
  /// `membership` is the text of /proc/PID/cgroup.
  Cgroups(fs::path mount, std::string membership)
      : mount_(std::move(mount)), membership_(std::move(membership)) {}

  static Cgroups of_this_process();

  /// The process's own cgroup, on a host that uses version 2 alone.
  [[nodiscard]] std::optional<fs::path> unified_folder() const;

  /// The tightest quota, in CPUs.
  [[nodiscard]] std::optional<double> cpu_quota() const;

  /// The tightest limit, in bytes.
  [[nodiscard]] std::optional<std::int64_t> memory_limit() const;

 private:
  /// From the top down to the process's own. The empty controller stands for version 2.
  [[nodiscard]] std::vector<fs::path> lineage(std::string_view controller) const;

  fs::path mount_;
  std::string membership_;
};

/// Empty if the file is missing or unreadable.
std::string read_cgroup_file(const fs::path& path);

/// False if the kernel refuses.
bool write_cgroup_file(const fs::path& path, std::string_view value);

}  // namespace jobq::workers
