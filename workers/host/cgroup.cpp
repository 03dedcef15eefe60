#include "workers/host/cgroup.hpp"

#include <fcntl.h>

#include <algorithm>
#include <sstream>
#include <system_error>

#include "workers/host/kernel_text.hpp"

namespace jobq::workers {

Cgroups Cgroups::of_this_process() {
  return {"/sys/fs/cgroup", read_cgroup_file("/proc/self/cgroup")};
}

std::vector<fs::path> Cgroups::lineage(std::string_view controller) const {
  std::istringstream lines(membership_);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    if (("," + controllers + ",").find("," + std::string(controller) + ",") == std::string::npos) {
      continue;
    }
    // A container may have its own cgroup mounted at the top, and then the rest do not exist.
    std::vector<fs::path> folders{mount_ / controller};
    for (const fs::path& name : fs::path(path).relative_path()) {
      folders.push_back(folders.back() / name);
    }
    return folders;
  }
  return {};
}

std::optional<fs::path> Cgroups::unified_folder() const {
  const std::vector<fs::path> folders = lineage("");
  std::error_code ignored;
  if (folders.empty() || !fs::exists(folders.back() / "cgroup.controllers", ignored)) {
    return std::nullopt;
  }
  return folders.back();
}

std::optional<double> Cgroups::cpu_quota() const {
  std::optional<double> tightest;
  const auto consider = [&tightest](std::string_view quota_text, std::string_view period_text) {
    const std::int64_t quota = leading_number(quota_text).value_or(0);
    const std::int64_t period = leading_number(period_text).value_or(0);
    if (quota > 0 && period > 0) {
      const double cpus = static_cast<double>(quota) / static_cast<double>(period);
      tightest = std::min(cpus, tightest.value_or(cpus));
    }
  };
  for (const fs::path& folder : lineage("")) {
    const std::string both = read_cgroup_file(folder / "cpu.max");
    consider(both, both.substr(both.find(' ') + 1));
  }
  for (const fs::path& folder : lineage("cpu")) {
    consider(read_cgroup_file(folder / "cpu.cfs_quota_us"),
             read_cgroup_file(folder / "cpu.cfs_period_us"));
  }
  return tightest;
}

std::optional<std::int64_t> Cgroups::memory_limit() const {
  std::optional<std::int64_t> tightest;
  const auto consider = [&tightest](const fs::path& file) {
    if (const auto limit = leading_number(read_cgroup_file(file))) {
      tightest = std::min(*limit, tightest.value_or(*limit));
    }
  };
  for (const fs::path& folder : lineage("")) {
    consider(folder / "memory.max");
  }
  for (const fs::path& folder : lineage("memory")) {
    consider(folder / "memory.limit_in_bytes");
  }
  return tightest;
}

std::string read_cgroup_file(const fs::path& path) {
  try {
    return read_file(path).value_or("");
  } catch (const std::system_error&) {
    return "";
  }
}

bool write_cgroup_file(const fs::path& path, std::string_view value) {
  try {
    File::open(path, O_WRONLY).write(value);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace jobq::workers
