#include "workers/run/libtorch_fetches.hpp"

#include <limits>
#include <system_error>

#include "base/text.hpp"
#include "workers/run/last_lines.hpp"

namespace jobq::workers {
namespace {

/// A jq-job that was built against a LibTorch of the user's has no such script.
bool fetches_libtorch(const fs::path& program) {
  std::error_code absent;
  return program.filename() == "jq-job" &&
         fs::exists(program.parent_path().parent_path() / "share/jobq/libtorch.sh", absent);
}

/// What decides which LibTorch it finds.
std::string circumstances_of(const RunOrder& order) {
  std::string text = order.command.front();
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "HOME", "JOBQ_CACHE", "JQ_LIBTORCH", "PATH",
                           "PYTHONPATH", "XDG_CACHE_HOME"}) {
    text += '\0' + value_of(order.environment, name);
  }
  return text;
}

}  // namespace

std::optional<RunOrder> LibTorchFetches::step_before(const RunOrder& task) const {
  if (!fetches_libtorch(task.command.front()) || done_.contains(circumstances_of(task))) {
    return std::nullopt;
  }
  // It has no exit record, which a worker that takes over would read as the task's.
  return RunOrder{.command = {task.command.front(), "fetch"},
                  .environment = task.environment,
                  .cwd = "/",
                  .attempt = task.attempt,
                  .stamp = task.stamp,
                  .output = task.output,
                  .log = task.log,
                  .log_limit = std::numeric_limits<std::int32_t>::max(),
                  .events = task.events,
                  .staging = task.staging};
}

void LibTorchFetches::note_success(const RunOrder& step) {
  done_.insert(circumstances_of(step));
}

Exit exit_after_failed_fetch(Exit exit) {
  // jq-job has then reported a fault of the GPU, which the verdict takes from its events.
  constexpr int gpu_fault_code = 3;
  if (exit.intervention == Outcome::succeeded && exit.code != gpu_fault_code) {
    exit.intervention = Outcome::lost;
    exit.detail = "its host could not get LibTorch: " + join(last_lines(exit.stderr_end, 1), "");
  }
  return exit;
}

}  // namespace jobq::workers
