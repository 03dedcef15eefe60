#include "workers/probe/py_spy_path.hpp"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/environment.hpp"
#include "base/installation.hpp"
#include "base/paths.hpp"

namespace jobq::workers {
namespace {

fs::path first_executable(const std::vector<fs::path>& candidates) {
  const auto found = std::ranges::find_if(
      candidates, [](const fs::path& path) { return ::access(path.c_str(), X_OK) == 0; });
  return found == candidates.end() ? fs::path() : fs::absolute(*found);
}

}  // namespace

fs::path own_py_spy() {
  return first_executable({bin_folder() / "py-spy", share_folder() / "py-spy", JOBQ_PY_SPY});
}

fs::path find_py_spy() {
  const Environment environment = current_environment();
  if (const std::string chosen = value_of(environment, "JQ_PY_SPY"); !chosen.empty()) {
    return first_executable({chosen});
  }
  return first_executable({own_py_spy(), find_program("py-spy", environment).value_or("")});
}

}  // namespace jobq::workers
