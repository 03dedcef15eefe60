#include "workers/probe/permission.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/installation.hpp"
#include "base/plain_path.hpp"
#include "base/text.hpp"

namespace jobq::workers {

int ptrace_scope() {
  static const int scope = [] {
    int value = 0;
    std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> value;
    return value;
  }();
  return scope;
}

void allow_probes(Environment& task, int scope) {
  if (scope != 1 || value_of(task, "JQ_PTRACER") == "0") {
    return;
  }
  task["JQ_PTRACER"] = std::to_string(::getpid());
  add_python_startup(task);
}

void add_python_startup(Environment& task) {
  const std::string folder = path_for_list(share_folder() / "python/startup");
  std::string& python_path = task["PYTHONPATH"];
  if (std::ranges::count(split(python_path, ':'), folder) == 0) {
    python_path = folder + (python_path.empty() ? "" : ":") + python_path;
  }
}

}  // namespace jobq::workers
