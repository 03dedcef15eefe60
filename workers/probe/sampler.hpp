#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "workers/event_loop.hpp"
#include "workers/host/gpu_set.hpp"
#include "workers/probe/live_run.hpp"
#include "workers/probe/sample_backlog.hpp"

namespace jobq::workers {

/// Measures what each run uses, off the loop's thread. It has no timer, and leaves a run alone for
/// its first second, so short tasks and an idle worker pay nothing.
class Sampler {
 public:
  /// `on_news` is called for a run's first sample. The later ones ride on heartbeats.
  Sampler(EventLoop& loop, const GpuSet& gpus, std::function<void()> on_news)
      : loop_(loop), gpus_(gpus), on_news_(std::move(on_news)) {}

  /// Call it a few times a second.
  void poll(const std::vector<LiveRun>& runs);

  [[nodiscard]] SampleBacklog& backlog() { return backlog_; }

  /// For how long its samples have found the run's GPUs not working, and all of them spinning.
  struct GpuPause {
    Millis not_working{0};
    Millis spinning{0};
  };
  [[nodiscard]] GpuPause gpu_pause_of(const RunId& run) const;

 private:
  /// Times are uptimes.
  struct Watched {
    LiveRun run;
    Millis since{0};
    Millis due_at{0};
    /// When it was last measured, and the CPU time that it had used by then.
    std::optional<Millis> measured_at;
    Millis cpu{0};
    GpuActivity gpu_activity = GpuActivity::working;
    GpuPause gpu_pause;
  };

  /// On another thread. Nullopt if the run has ended.
  [[nodiscard]] std::optional<protocol::Sample> measure(Watched& watched) const;
  void measure_all(std::vector<Watched> due);

  EventLoop& loop_;
  const GpuSet& gpus_;
  std::function<void()> on_news_;
  std::map<RunId, Watched> watched_;
  bool is_measuring_ = false;
  SampleBacklog backlog_;
};

}  // namespace jobq::workers
