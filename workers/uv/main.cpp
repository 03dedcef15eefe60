// jq-uv is the `uv` on a task's PATH. It has the tasks of a host share the environment that
// `uv run` would build anew in each copy of an upload, and hands all else to the real uv.

#include <cstdio>
#include <exception>
#include <system_error>

#include "queue/storage/environments.hpp"
#include "workers/uv/layers.hpp"
#include "workers/uv/shared_run.hpp"

namespace jobq::workers {
namespace {

/// The cache holds the same files as the environments, so removing those alone would free nothing.
/// One that the user has already is theirs, and spares the downloads.
File hold_own_cache(RealUv& uv, const fs::path& environments) {
  if (uv.variables.contains("UV_CACHE_DIR")) {
    return {};
  }
  const std::optional<std::string> usual = uv.ask({"cache", "dir"});
  if (!usual || fs::exists(*usual) || !usual->ends_with("/.cache/uv")) {
    return {};
  }
  File held = storage::hold_environment(environments / "cache");
  uv.variables["UV_CACHE_DIR"] = environments / "cache/uv";
  return held;
}

[[noreturn]] void run_uv(const Words& words) {
  RealUv uv(current_environment());
  const fs::path environments = value_of(uv.variables, "JQ_ENVIRONMENTS");
  const fs::path copy = value_of(uv.variables, "JQ_UPLOAD");
  if (environments.empty() || copy.empty() || is_called_back(uv.variables)) {
    uv.become(words, {});
  }
  File cache;
  try {
    cache = hold_own_cache(uv, environments);
    if (const auto request = read_run_request(words, uv.variables, fs::canonical(copy))) {
      run_in_shared_environment(uv, *request, fs::weakly_canonical(environments), cache);
    }
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "jobq: this task shares no environment: %s\n", error.what());
  }
  keep_changes_in_own_layer(uv.variables, words);
  uv.become(words, {&cache});
}

}  // namespace
}  // namespace jobq::workers

int main(int count, char** words) {
  try {
    jobq::workers::run_uv({words + 1, words + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "jobq: error: %s\n", error.what());
    return 1;
  }
}
