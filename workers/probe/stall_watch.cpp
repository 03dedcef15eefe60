#include "workers/probe/stall_watch.hpp"

#include <algorithm>
#include <utility>

namespace jobq::workers {

bool StallWatch::is_stalled(const LiveRun& run) const {
  if (!run.silent_for) {
    return false;
  }
  const Sampler::GpuPause pause = sampler_.gpu_pause_of(run.id);
  // CUDA waits for a spinning GPU by spinning on the CPU, so that is no work either.
  return pause.spinning >= *run.silent_for ||
         (run.is_idle && (run.gpus.empty() || pause.not_working >= *run.silent_for));
}

void StallWatch::poll(const std::vector<LiveRun>& live) {
  const std::vector<protocol::ProbeAnswer> answers = probes_.answers();
  probes_.acknowledge();
  std::map<RunId, std::optional<ProbeId>> stalled;
  for (const LiveRun& run : live) {
    const auto known = stalled_.find(run.id);
    if (!is_stalled(run)) {
      if (known != stalled_.end()) {
        runs_.end_stall(run.id);
      }
      continue;
    }
    std::optional<ProbeId>& probe = stalled[run.id];
    probe = known != stalled_.end() ? known->second : ++last_probe_;
    if (!probe) {
      continue;
    }
    const auto answer = std::ranges::find(answers, *probe, &protocol::ProbeAnswer::id);
    if (answer == answers.end()) {
      probes_.start({.id = *probe, .run = run.id, .kind = ProbeKind::stack}, live);
    } else {
      runs_.begin_stall(run.id,
                        answer->text + answer->problem + (answer->problem.empty() ? "" : "\n"));
      probe.reset();
    }
  }
  stalled_ = std::move(stalled);
}

}  // namespace jobq::workers
