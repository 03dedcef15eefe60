#include "workers/probe/sampler.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "workers/host/memory_sample.hpp"
#include "workers/host/process_tree.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

constexpr Millis shortest_interval = 1s;
constexpr Millis usual_interval = 5s;
constexpr Millis longest_interval = 1min;
/// Sharing out the pages of a large tree takes a while, so such a run is measured less often.
constexpr int rest_per_effort = 25;

/// Inside a container the driver lists other pids or none, and the whole device has to do.
std::optional<std::int64_t> memory_on(const GpuUse& device, const std::vector<int>& pids) {
  std::optional<std::int64_t> own;
  for (const GpuProcess& process : device.computing) {
    if (process.memory && std::ranges::count(pids, static_cast<int>(process.pid)) > 0) {
      own = own.value_or(0) + *process.memory;
    }
  }
  return own || device.total == 0 ? own : device.used;
}

}  // namespace

void Sampler::poll(const std::vector<LiveRun>& runs) {
  if (is_measuring_) {
    return;
  }
  const Millis now = loop_.clock().uptime();
  std::map<RunId, Watched> still_running;
  std::vector<Watched> due;
  for (const LiveRun& run : runs) {
    const auto known = watched_.find(run.id);
    Watched watched = known != watched_.end()
                          ? std::move(known->second)
                          : Watched{.run = run, .since = now, .due_at = now + shortest_interval};
    if (watched.due_at <= now) {
      watched.due_at = now + usual_interval;  // In case measuring fails.
      due.push_back(watched);
    }
    still_running.emplace(run.id, std::move(watched));
  }
  watched_ = std::move(still_running);
  if (!due.empty()) {
    measure_all(std::move(due));
  }
}

Sampler::GpuPause Sampler::gpu_pause_of(const RunId& run) const {
  const auto watched = watched_.find(run);
  return watched == watched_.end() ? GpuPause() : watched->second.gpu_pause;
}

void Sampler::measure_all(std::vector<Watched> due) {
  is_measuring_ = true;
  loop_.offload(
      EventLoop::Lane::files,
      [this, due = std::move(due)]() mutable {
        bool has_first = false;
        std::vector<protocol::Sample> samples;
        for (Watched& watched : due) {
          const bool is_first = !watched.measured_at;
          if (std::optional<protocol::Sample> sample = measure(watched)) {
            has_first |= is_first;
            samples.push_back(std::move(*sample));
          }
        }
        return [this, due, samples, has_first] {
          is_measuring_ = false;
          for (const Watched& watched : due) {
            watched_.at(watched.run.id) = watched;
          }
          for (const protocol::Sample& sample : samples) {
            backlog_.add(sample);
          }
          if (has_first) {
            on_news_();
          }
        };
      },
      [this](const std::string& error) {
        spdlog::debug("cannot measure the tasks: {}", error);
        is_measuring_ = false;
      });
}

std::optional<protocol::Sample> Sampler::measure(Watched& watched) const {
  const LiveRun& run = watched.run;
  const std::vector<ProcessStatus> processes = processes_of_run(run.pid);
  if (processes.empty()) {
    return std::nullopt;
  }
  const Millis now = loop_.clock().uptime();
  std::vector<int> pids;
  Millis cpu{0};
  for (const ProcessStatus& process : processes) {
    pids.push_back(process.pid);
    cpu += process.cpu;
  }
  // The sum falls when an orphan ends, as the keeper reaps it and no process of the run does.
  const std::chrono::duration<double> used = std::max(cpu - watched.cpu, 0ms);
  const Millis began = watched.measured_at.value_or(
      std::min(watched.since, from_clock_ticks(processes.front().start_time)));
  protocol::Sample sample{.run = run.id,
                          .age = now - run.received_at,
                          .cpu = 100 * (used / (now - began)),
                          .memory = memory_held_by(pids)};
  std::vector<GpuLoad> loads;
  for (const std::string& id : run.gpus) {
    const GpuLoad& load = loads.emplace_back(gpus_.load_of(id));
    sample.gpus.push_back(
        {.id = id, .utilisation = load.utilisation, .memory = memory_on(load.use, pids)});
  }

  const GpuActivity activity = activity_of(loads, run.may_spin);
  const GpuActivity before = std::exchange(watched.gpu_activity, activity);
  // Nothing is known of a longer gap, in which this host was suspended, say.
  const Millis seen = std::min(now - began, 2 * usual_interval);
  GpuPause& pause = watched.gpu_pause;
  pause.not_working = before != GpuActivity::working && activity != GpuActivity::working
                          ? pause.not_working + seen
                          : 0ms;
  pause.spinning =
      before == GpuActivity::spinning && activity == before ? pause.spinning + seen : 0ms;

  const Millis effort = loop_.clock().uptime() - now;
  watched.measured_at = now;
  watched.cpu = cpu;
  watched.due_at =
      now + std::max(std::clamp(now - watched.since, shortest_interval, usual_interval),
                     std::min(effort * rest_per_effort, longest_interval));
  return sample;
}

}  // namespace jobq::workers
