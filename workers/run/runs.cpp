#include "workers/run/runs.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/model/blame.hpp"
#include "workers/container/container.hpp"
#include "workers/run/preparation.hpp"
#include "workers/run/recovery.hpp"
#include "workers/run/run_log.hpp"
#include "workers/run/strays.hpp"

namespace jobq::workers {
namespace {

/// Beyond this, events wait in their file until the queue has caught up.
constexpr std::size_t most_unsent_events = 10'000;
constexpr Millis least_look_gap = std::chrono::seconds(1);
constexpr Millis most_look_gap = std::chrono::seconds(5);
constexpr Millis watched_poll_gap{20};
constexpr Millis pause_after_trouble = std::chrono::seconds(30);

/// If it only lost a peer, that rank is left to end with an error of its own.
bool dooms_other_ranks(const protocol::RunReport& report, const protocol::RunEnd& end) {
  return report.rank_status.ready && report.pid && !is_clean(end.outcome) &&
         !is_secondary_failure(end.error);
}

}  // namespace

Runs::Runs(EventLoop& loop, Keepers& keepers, const Workplace& workplace, GpuSet& gpus,
           std::function<void()> on_news)
    : loop_(loop),
      workplace_(workplace),
      gpus_(gpus),
      on_news_(std::move(on_news)),
      keepers_(keepers) {
  keepers.report_to(
      {.started = [this](const RunId& id,
                         const Started& started) { keeper_started(runs_.at(id), started); },
       .ended = [this](const RunId& id, Exit exit) { keeper_ended(runs_.at(id), std::move(exit)); },
       .keeper_died =
           [this](const RunId& id, int session) {
             Run& run = runs_.at(id);
             run.phase = Phase::collecting;
             run.dead_keeper = session;
             collect(run);
           },
       .idleness_changed = [this](
                               const RunId& id,
                               Idleness idleness) { idleness_changed(runs_.at(id), idleness); }});
}

void Runs::start(protocol::Start given) {
  const RunId id = given.id;
  Run& run = runs_
                 .emplace(id, Run{.collector = Collector(std::move(given), workplace_),
                                  .report = {.id = id}})
                 .first->second;
  run.gpus = run.collector.start().gpus;
  run.grace = run.collector.start().policy.grace;
  run.stall = run.collector.start().policy.stall;
  const Needs& needs = run.collector.start().needs;
  run.may_spin = needs.gpu_millis >= whole_gpu && needs.devices() * needs.processes() > 1;
  run.received_at = run.started_at = loop_.clock().uptime();
  if (stopping_) {
    ended(run, {.intervention = Outcome::stopped});
  } else {
    fetch_data(run);
  }
}

void Runs::fetch_data(Run& run) {
  const protocol::Start& start = run.collector.start();
  if (workplace_.data_copies == nullptr || start.data.empty()) {
    run.data_places = find_data_in_place(start);
    fetch_files(run);
    return;
  }
  const auto progressed = [this, &run](const std::string& text) {
    run.report.preparation = text;
    on_news_();
  };
  const auto arrived = [this, &run](DataPlaces places, std::optional<Exit> failure) {
    run.report.preparation.clear();
    run.data_places = std::move(places);
    if (failure || run.called_off) {
      fetched(run, std::move(failure));
    } else {
      fetch_files(run);
    }
  };
  run.phase = Phase::fetching_data;
  run.data_fetch = std::make_unique<DataFetch>(
      loop_, *workplace_.data_copies, start,
      DataFetch::Callbacks{.progressed = progressed, .fetched = arrived});
}

void Runs::fetch_files(Run& run) {
  run.phase = Phase::fetching;
  if (workplace_.mirror == nullptr) {
    execute(run);
    return;
  }
  const auto tell = [this, task = run.report.id.task](const std::string& text) {
    notices_.push_back({"transfer", "task " + std::to_string(task) + ": " + text});
    on_news_();
  };
  run.transfer = std::make_unique<RunFileTransfer>(
      loop_, *workplace_.mirror, run.collector.start(),
      RunFileTransfer::Callbacks{
          .fetched = [this,
                      &run](std::optional<Exit> failure) { fetched(run, std::move(failure)); },
          .delivered = [this, &run](Collector::Batch batch) { report(run, std::move(batch)); },
          .tell = tell,
          .congested = [this, &run](bool is_so) { keepers_.pause(run.report.id, {is_so}); }});
}

void Runs::fetched(Run& run, std::optional<Exit> failure) {
  if (run.called_off) {
    ended(run, {.intervention = *run.called_off});
  } else if (failure) {
    ended(run, std::move(*failure));
  } else {
    execute(run);
  }
}

void Runs::await_launch(Run& run) {
  if (run.report.id.rank == 0) {
    run.master_port = reserve_port();
  }
  run.phase = Phase::awaiting_launch;
  run.report.rank_status = {.ready = true, .port = run.master_port.port};
  on_news_();
}

void Runs::launch(const protocol::Launch& launch) {
  if (const auto run = runs_.find(launch.id);
      run != runs_.end() && run->second.phase == Phase::awaiting_launch) {
    run->second.started_at = loop_.clock().uptime();
    execute(run->second, launch);
  }
}

void Runs::execute(Run& run, const std::optional<protocol::Launch>& launch) {
  const protocol::Start& start = run.collector.start();
  try {
    const bool is_job = !start.program.job.empty();
    const bool must_wait = start.needs.ranks > 0 && !launch;
    if (must_wait && !is_job) {
      await_launch(run);
      return;
    }
    RunOrder order = prepare_run(start, workplace_, run.data_places, launch);
    if (is_job && !launch && begin_libtorch_step(run, order)) {
      return;
    }
    if (must_wait) {
      await_launch(run);
      return;
    }
    run.setting = {.cwd = order.cwd, .params = order.environment.at("JQ_PARAMS")};
    order.continues_log = run.libtorch_step.has_value();
    for (const std::string& gpu : start.gpus) {
      order.gpu_locks.push_back(gpus_.use_lock(gpu));
    }
    log_start(start, order);
    if (!start.program.image.empty()) {
      put_in_container(order, start, workplace_.storage.folder(), inherited_environment({}));
    }
    run.phase = Phase::running;
    keepers_.run(start.id, order);
  } catch (const UserError& error) {
    ended(run, {.intervention = Outcome::failed, .detail = error.what()});
  } catch (const std::runtime_error& error) {
    ended(run, {.intervention = Outcome::lost, .detail = error.what()});
  }
}

bool Runs::begin_libtorch_step(Run& run, const RunOrder& task) {
  std::optional<RunOrder> step = libtorch_.step_before(task);
  if (!step) {
    return false;
  }
  run.phase = Phase::fetching_libtorch;
  keepers_.run(run.report.id, *step);
  run.libtorch_step = std::move(step);
  return true;
}

void Runs::keeper_started(Run& run, const Started& started) {
  if (run.phase != Phase::running) {
    return;
  }
  run.report.pid = started.pid;
  poll_watched();
  run.report.setting = std::move(run.setting);
  if (!started.commit.empty()) {
    run.report.setting->git = {.commit = started.commit, .dirty = started.is_dirty};
  }
}

void Runs::idleness_changed(Run& run, Idleness idleness) {
  run.idleness = idleness;
  if (!run.stall) {
    report_idleness(run,
                    idleness.idle_ms > 0 ? std::optional(Millis(idleness.idle_ms)) : std::nullopt);
  }
}

void Runs::report_idleness(Run& run, std::optional<Millis> idle_for) {
  if (std::exchange(run.report.rank_status.idle_for, idle_for) != idle_for) {
    on_news_();
  }
}

void Runs::begin_stall(const RunId& id, const std::string& stacks) {
  Run& run = runs_.at(id);
  const Millis stall = run.stall.value_or(Millis(0));
  const bool is_rank = run.report.rank_status.ready;
  keepers_.add_to_log(id, {std::format("\njobq: this {} has done nothing for {}.\n{}",
                                       is_rank ? "rank" : "task", format_duration(stall), stacks)});
  if (is_rank) {
    report_idleness(run, stall);
  } else {
    stop(run, {.reason = Outcome::timeout,
               .detail = "stalled: it printed, reported and computed nothing for " +
                         format_duration(stall) + "; its log has the stacks"});
  }
}

void Runs::end_stall(const RunId& id) {
  report_idleness(runs_.at(id), std::nullopt);
}

void Runs::keeper_ended(Run& run, Exit exit) {
  if (run.phase == Phase::running) {
    ended(run, std::move(exit));
  } else if (run.called_off) {
    ended(run, {.intervention = *run.called_off});
  } else if (exit.code != 0 || exit.intervention != Outcome::succeeded) {
    ended(run, exit_after_failed_fetch(std::move(exit)));
  } else {
    libtorch_.note_success(run.libtorch_step.value());
    execute(run);
  }
}

void Runs::stop(const protocol::Stop& stop) {
  if (const auto run = runs_.find(stop.id); run != runs_.end()) {
    run->second.is_requeued |= stop.requeues;
    const Outcome reason = stop.requeues ? Outcome::stopped : Outcome::cancelled;
    this->stop(run->second, {.reason = stop.stale ? Outcome::lost : reason, .at_once = stop.stale});
  }
}

void Runs::stop_all(bool at_once) {
  stopping_ = true;
  for (auto& [id, run] : runs_) {
    run.report.rank_status.stopping |=
        run.report.rank_status.ready && run.phase < Phase::collecting;
    stop(run, {.reason = Outcome::stopped, .at_once = at_once});
  }
}

void Runs::stop(Run& run, const StopOrder& order) {
  if (run.transfer && order.reason == Outcome::lost) {
    run.transfer->abandon();
  } else if (run.transfer && order.reason == Outcome::cancelled) {
    run.transfer->lose_patience();
  }
  if (run.phase < Phase::running) {
    run.called_off = order.reason;  // The order may cross with the end of what it is doing.
  }
  switch (run.phase) {
    case Phase::fetching_data:
      run.data_fetch->stop();
      break;
    case Phase::fetching:
      run.transfer->stop_fetching();
      break;
    case Phase::awaiting_launch:
      ended(run, {.intervention = order.reason});
      break;
    case Phase::fetching_libtorch:
    case Phase::running:
      keepers_.stop(run.report.id, order);
      break;
    case Phase::collecting:
    case Phase::delivering:
    case Phase::ended:
      break;
  }
}

void Runs::ended(Run& run, Exit exit) {
  run.phase = Phase::collecting;
  run.exit = std::move(exit);
  run.report.rank_status.idle_for.reset();  // It waits for nobody while its files travel.
  collect(run);
}

void Runs::poll() {
  for (auto& [id, run] : runs_) {
    collect(run);
    // A short task's pid goes along with its end, and costs no commit of its own.
    if (run.report.pid && !run.pid_sent) {
      on_news_();
    }
  }
}

void Runs::poll_watched() {
  bool has_any = false;
  for (auto& [id, run] : runs_) {
    if (run.phase == Phase::running && run.collector.start().is_watched) {
      has_any = true;
      collect(run);
    }
  }
  if (has_any) {
    next_watched_poll_ = loop_.after(watched_poll_gap, [this] { poll_watched(); });
  }
}

/// Not in a run's first second, so short tasks pay nothing.
bool Runs::is_look_due(const Run& run) const {
  const Millis now = loop_.clock().uptime();
  const Millis gap = std::clamp((now - run.started_at) / 10, least_look_gap, most_look_gap);
  return run.phase == Phase::running && run.report.pid &&
         now >= std::max(run.started_at, run.looked_at) + gap;
}

void Runs::collect(Run& run) {
  if (run.is_collector_lent || run.report.events.size() > most_unsent_events) {
    return;
  }
  if (is_look_due(run)) {
    run.looked_at = loop_.clock().uptime();
    run.collector.look_at(run.report.pid.value_or(0));
  } else if (run.phase != Phase::collecting &&
             (run.phase != Phase::running || !run.collector.has_news())) {
    return;
  }
  // This needs nothing of the storage, which may hang, and so no other thread.
  if (run.exit && run.collector.is_quick(*run.exit)) {
    collected(run, run.collector.collect(run.exit));
    return;
  }
  run.is_collector_lent = true;
  loop_.offload(
      EventLoop::Lane::files,
      [this, &run, id = run.report.id, exit = run.exit, dead_keeper = run.dead_keeper]() mutable {
        if (dead_keeper) {
          kill_strays(workplace_.spool.marker(id), dead_keeper);
          exit = recorded_exit(workplace_.spool, id, "its keeper was killed");
        }
        return [this, &run, batch = run.collector.collect(exit)]() mutable {
          collected(run, std::move(batch));
        };
      },
      [&run](const std::string& error) {
        spdlog::error("task {}: {}", run.report.id.task, error);
        run.is_collector_lent = false;
      });
}

void Runs::collected(Run& run, Collector::Batch batch) {
  run.is_collector_lent = false;
  const bool has_more = batch.has_more;
  // Its later values ride on the heartbeats.
  if (!std::exchange(run.report.bar, run.collector.bar()) && run.report.bar) {
    on_news_();
  }
  for (const protocol::TaskEvent& event : batch.events) {
    if (const auto* problem = std::get_if<protocol::ProblemEvent>(&event.what)) {
      spdlog::warn("task {}: {}", run.report.id.task, problem->message);
    }
  }
  if (batch.end) {
    run.phase = Phase::delivering;
    const Millis duration = loop_.clock().uptime() - run.started_at;
    log_end(run.collector.start(), run.report, *batch.end, duration);
    if (run.report.pid) {
      gpus_.record_run(run.gpus, batch.end->outcome, duration);
    } else if (batch.end->outcome == Outcome::lost && !run.called_off && !batch.end->is_gpu_fault) {
      trouble_ = "it could not start a task: " + batch.end->error;
      trouble_until_ = loop_.clock().uptime() + pause_after_trouble;
    }
  }
  if (run.transfer) {
    // Its end waits for its files, and the other ranks should not.
    if (batch.end && dooms_other_ranks(run.report, *batch.end)) {
      run.report.rank_status.stopping = true;
      on_news_();
    }
    run.transfer->take_files_from(batch);
  }
  report(run, std::move(batch));
  if (run.phase == Phase::collecting || has_more) {
    collect(run);
  }
}

void Runs::report(Run& run, Collector::Batch batch) {
  if (batch.end || !batch.events.empty()) {
    std::ranges::move(batch.events, std::back_inserter(run.report.events));
    if (batch.end) {
      run.phase = Phase::ended;
      run.report.end = std::move(batch.end);
    }
    on_news_();
  }
}

std::vector<protocol::RunReport> Runs::reports() {
  std::vector<protocol::RunReport> reports;
  for (auto& [id, run] : runs_) {
    run.events_sent = run.report.events.size();
    run.pid_sent = run.report.pid.has_value();
    run.end_sent = run.report.end.has_value();
    reports.push_back(run.report);
  }
  return reports;
}

void Runs::acknowledge() {
  const bool had_news = std::ranges::any_of(runs_, [](const auto& entry) {
    return entry.second.end_sent || entry.second.events_sent > 0;
  });
  std::erase_if(runs_, [this](const auto& entry) {
    const auto& [id, run] = entry;
    if (run.end_sent) {
      // After the next starts, which are more urgent.
      loop_.post([this, ended = id] { workplace_.spool.forget(ended); });
    }
    return run.end_sent;
  });
  for (auto& [id, run] : runs_) {
    if (run.pid_sent) {
      run.report.setting.reset();
    }
    std::vector<protocol::TaskEvent>& events = run.report.events;
    const bool was_held_back = events.size() > most_unsent_events;
    events.erase(events.begin(),
                 events.begin() + static_cast<std::ptrdiff_t>(std::exchange(run.events_sent, 0)));
    if (was_held_back) {
      collect(run);
    }
  }
  if (had_news && workplace_.mirror != nullptr) {
    workplace_.mirror->tidy_soon();
  }
}

std::vector<LiveRun> Runs::live() const {
  std::vector<LiveRun> live;
  for (const auto& [id, run] : runs_) {
    if (run.phase == Phase::running && run.report.pid) {
      live.push_back({.id = id,
                      .pid = *run.report.pid,
                      .gpus = run.gpus,
                      .received_at = run.received_at,
                      .may_spin = run.may_spin,
                      .silent_for = run.idleness.is_silent ? run.stall : std::nullopt,
                      .is_idle = run.idleness.idle_ms > 0});
    }
  }
  return live;
}

bool Runs::has_any_before(Phase phase) const {
  return std::ranges::any_of(runs_, [&](const auto& entry) { return entry.second.phase < phase; });
}

bool Runs::was_any_stopped_unasked() const {
  return std::ranges::any_of(runs_, [](const auto& entry) {
    const std::optional<protocol::RunEnd>& end = entry.second.report.end;
    return end && end->outcome == Outcome::stopped && !entry.second.is_requeued;
  });
}

bool Runs::is_held_up() const {
  return std::ranges::any_of(runs_, [](const auto& entry) {
    return entry.second.transfer && entry.second.transfer->is_held_up();
  });
}

std::set<std::string> Runs::gpus_in_use() const {
  std::set<std::string> in_use;
  for (const auto& [id, run] : runs_) {
    if (run.phase != Phase::ended) {
      in_use.insert(run.gpus.begin(), run.gpus.end());
    }
  }
  return in_use;
}

std::string Runs::trouble() const {
  return loop_.clock().uptime() < trouble_until_ ? trouble_ : "";
}

Millis Runs::longest_grace() const {
  Millis longest{0};
  for (const auto& [id, run] : runs_) {
    longest = std::max(longest, run.grace);
  }
  return longest;
}

}  // namespace jobq::workers
