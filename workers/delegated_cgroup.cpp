#include "workers/delegated_cgroup.hpp"

#include <unistd.h>

#include <string>

#include "base/capture.hpp"
#include "workers/host/cgroup.hpp"

namespace jobq::workers {
namespace {

bool make_cgroup(const fs::path& folder) {
  std::error_code error;
  fs::create_directory(folder, error);
  return !error;
}

}  // namespace

bool is_delegated(const fs::path& cgroup) {
  if (cgroup.extension() != ".service" && cgroup.extension() != ".scope") {
    return true;
  }
  // Only releases from 251 on mark the folder itself.
  const bool is_users = cgroup.parent_path().native().find("/user@") != std::string::npos;
  return capture({"systemctl", is_users ? "--user" : "--system", "show", "--value",
                  "--property=Delegate", "--", cgroup.filename()},
                 std::chrono::seconds(10))
             .output == "yes\n";
}

std::optional<fs::path> take_delegated_cgroup() {
  const std::optional<fs::path> own = Cgroups::of_this_process().unified_folder();
  if (!own || read_cgroup_file(*own / "cgroup.controllers").find("memory") == std::string::npos ||
      read_cgroup_file(*own / "cgroup.procs") != std::to_string(::getpid()) + "\n" ||
      !is_delegated(*own)) {
    return std::nullopt;
  }
  // A cgroup can hand a controller down only while it has no process of its own.
  const fs::path leaf = *own / "worker";
  fs::path tasks = *own / "tasks";
  if (make_cgroup(leaf) && write_cgroup_file(leaf / "cgroup.procs", "0") &&
      write_cgroup_file(*own / "cgroup.subtree_control", "+memory") && make_cgroup(tasks) &&
      write_cgroup_file(tasks / "cgroup.subtree_control", "+memory")) {
    return tasks;
  }
  return std::nullopt;
}

}  // namespace jobq::workers
