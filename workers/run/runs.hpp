#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "workers/data/data_fetch.hpp"
#include "workers/host/gpu_set.hpp"
#include "workers/host/network.hpp"
#include "workers/mirror/run_file_transfer.hpp"
#include "workers/probe/live_run.hpp"
#include "workers/run/collector.hpp"
#include "workers/run/keepers.hpp"
#include "workers/run/libtorch_fetches.hpp"

namespace jobq::workers {

/// The runs that a worker holds, each from its start until the queue has acknowledged its end.
class Runs {
 public:
  /// `on_news` is called when there is something to tell the queue.
  Runs(EventLoop& loop, Keepers& keepers, const Workplace& workplace, GpuSet& gpus,
       std::function<void()> on_news);

  void start(protocol::Start given);
  /// Lets a rank go that has waited for the others.
  void launch(const protocol::Launch& launch);
  void stop(const protocol::Stop& stop);
  /// Also keeps runs that arrive later from starting.
  void stop_all(bool at_once);

  /// Adds the stacks to its log, and stops it. A rank is only reported, as it may be waiting for
  /// one that works.
  void begin_stall(const RunId& id, const std::string& stacks);
  void end_stall(const RunId& id);

  /// Looks for new events. Call it a few times a second.
  void poll();

  /// All that the queue has not acknowledged.
  [[nodiscard]] std::vector<protocol::RunReport> reports();
  /// Of the last `reports`.
  void acknowledge();

  [[nodiscard]] std::size_t size() const { return runs_.size(); }
  [[nodiscard]] std::vector<LiveRun> live() const;
  /// Whether any run has yet to end, or to get its files to the queue.
  [[nodiscard]] bool is_busy() const { return has_any_before(Phase::ended); }
  /// Whether a run has ended as stopped, although the queue had not asked for that.
  [[nodiscard]] bool was_any_stopped_unasked() const;
  /// Whether the queue keeps refusing some run's files.
  [[nodiscard]] bool is_held_up() const;
  /// Whether any run has yet to end.
  [[nodiscard]] bool is_running() const { return has_any_before(Phase::delivering); }
  /// About files that could not be moved.
  [[nodiscard]] std::vector<protocol::Notice> take_notices() { return std::exchange(notices_, {}); }
  [[nodiscard]] std::set<std::string> gpus_in_use() const;
  [[nodiscard]] Millis longest_grace() const;

  /// For a while after this host failed to start a task, why; else empty. A broken worker that went
  /// on claiming would use up the losses of every task in the queue within seconds.
  [[nodiscard]] std::string trouble() const;

 private:
  /// A run only moves down this list, and passes over what it has no need of.
  enum class Phase : std::uint8_t {
    /// First, since it may take hours, in which copies of its other files would grow old.
    fetching_data,
    /// Its files are on their way to this host.
    fetching,
    /// A keeper runs `libtorch_step` in place of the task.
    fetching_libtorch,
    /// A rank waits for the others.
    awaiting_launch,
    running,
    /// It has an `exit` or a `dead_keeper`, and its last events are being read.
    collecting,
    /// Its end waits for its files to reach the queue.
    delivering,
    /// Its end is in its report.
    ended
  };

  struct Run {
    Phase phase = Phase::fetching;
    Collector collector;
    /// While set, the collector belongs to another thread.
    bool is_collector_lent = false;
    std::vector<std::string> gpus;
    Millis grace{0};
    std::optional<Millis> stall;
    /// See LiveRun.
    bool may_spin = false;
    Idleness idleness;
    Millis received_at{0};
    Millis started_at{0};
    /// See Collector::look_at.
    Millis looked_at{0};

    std::unique_ptr<DataFetch> data_fetch;
    DataPlaces data_places;
    /// Only where files have to travel.
    std::unique_ptr<RunFileTransfer> transfer;
    std::optional<RunOrder> libtorch_step;
    ReservedPort master_port;
    /// What it was asked to stop for before it had started.
    std::optional<Outcome> called_off;
    /// The queue has asked for it back.
    bool is_requeued = false;

    /// Until its pid is known.
    protocol::RunSetting setting;
    protocol::RunReport report;
    std::optional<Exit> exit;
    /// Its session, if it died without sending an Exit.
    std::optional<int> dead_keeper;

    /// How much of `report` the last request carried.
    std::size_t events_sent = 0;
    bool pid_sent = false;
    bool end_sent = false;
  };

  void fetch_data(Run& run);
  /// Once its data is here.
  void fetch_files(Run& run);
  void fetched(Run& run, std::optional<Exit> failure);
  /// Once its files are here.
  void execute(Run& run, const std::optional<protocol::Launch>& launch = std::nullopt);
  /// False if it needs no such step.
  bool begin_libtorch_step(Run& run, const RunOrder& task);
  void await_launch(Run& run);
  void keeper_started(Run& run, const Started& started);
  void idleness_changed(Run& run, Idleness idleness);
  void report_idleness(Run& run, std::optional<Millis> idle_for);
  void keeper_ended(Run& run, Exit exit);
  void stop(Run& run, const StopOrder& order);
  void ended(Run& run, Exit exit);
  [[nodiscard]] bool has_any_before(Phase phase) const;
  /// Goes on by itself, and faster than `poll`, while any run is watched.
  void poll_watched();
  [[nodiscard]] bool is_look_due(const Run& run) const;
  void collect(Run& run);
  void collected(Run& run, Collector::Batch batch);
  void report(Run& run, Collector::Batch batch);

  EventLoop& loop_;
  const Workplace& workplace_;
  GpuSet& gpus_;
  std::function<void()> on_news_;
  Keepers& keepers_;
  std::map<RunId, Run> runs_;
  EventLoop::Subscription next_watched_poll_;
  LibTorchFetches libtorch_;
  std::vector<protocol::Notice> notices_;
  bool stopping_ = false;
  std::string trouble_;
  Millis trouble_until_{0};
};

}  // namespace jobq::workers
