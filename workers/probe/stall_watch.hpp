#pragma once

#include <map>
#include <optional>

#include "workers/probe/probes.hpp"
#include "workers/probe/sampler.hpp"
#include "workers/run/runs.hpp"

namespace jobq::workers {

/// Finds the runs that have stalled, from what their keepers say and what their GPUs do. It takes a
/// run's stacks before it tells anyone, since the first rank to be stopped makes the others move.
class StallWatch {
 public:
  StallWatch(EventLoop& loop, Runs& runs, const Sampler& sampler)
      : runs_(runs), sampler_(sampler), probes_(loop, [] {}) {}

  /// Call it a few times a second.
  void poll(const std::vector<LiveRun>& live);

 private:
  [[nodiscard]] bool is_stalled(const LiveRun& run) const;

  Runs& runs_;
  const Sampler& sampler_;
  Probes probes_;
  ProbeId last_probe_ = 0;
  /// Each with its probe, until that has been answered.
  std::map<RunId, std::optional<ProbeId>> stalled_;
};

}  // namespace jobq::workers
