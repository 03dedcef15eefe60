#include "workers/run/step_support.hpp"

#include <unistd.h>

#include <spdlog/spdlog.h>

#include "base/capture.hpp"
#include "queue/storage/volume_claims.hpp"

namespace jobq::workers {
namespace {

fs::path clean_up_script(const RunId& run, const Spool& spool) {
  return spool.events(run).replace_extension("clean-up");
}

}  // namespace

void set_step_variables(Environment& environment, const RunId& run, const Workplace& workplace) {
  const auto set = [&](const char* name, bool applies, const auto& make_value) {
    if (applies) {
      environment[name] = make_value();
    } else {
      environment.erase(name);
    }
  };
  const bool has_containers = !workplace.container_command.empty();
  const bool copies = !workplace.copy_command.empty();
  environment["JQ_CLAIMS"] = workplace.storage.resolve(storage::volume_claims_folder);
  set("JQ_CONTAINER_COMMAND", has_containers, [&] { return workplace.container_command; });
  set("JQ_CLEAN_UP", has_containers, [&] { return clean_up_script(run, workplace.spool); });
  set("JQ_COPY_COMMAND", copies, [&] { return workplace.copy_command; });
  set("JQ_WORKER_ENVIRONMENT", has_containers || copies,
      [] { return "/proc/" + std::to_string(::getpid()) + "/environ"; });
}

void clean_up_after(const RunId& run, const Spool& spool) {
  const fs::path script = clean_up_script(run, spool);
  if (::access(script.c_str(), F_OK) != 0) {
    return;
  }
  if (const Captured done = capture({"/bin/sh", script}, std::chrono::minutes(1));
      !done.succeeded) {
    spdlog::warn("task {} may have left a container: {}", run.task, done.complaint);
  }
  ::unlink(script.c_str());
}

}  // namespace jobq::workers
