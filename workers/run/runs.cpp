#include "workers/run/runs.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <spdlog/spdlog.h>

#include "queue/model/blame.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/terminal/text.hpp"
#include "workers/run/preparation.hpp"
#include "workers/run/recovery.hpp"
#include "workers/run/strays.hpp"

namespace jobq {
namespace {

/// Beyond this, events wait in their file until the queue has caught up.
constexpr std::size_t most_unsent_events = 10'000;
constexpr Millis pause_after_trouble = std::chrono::seconds(30);

/// "task 7", or "task 7, rank 1" after the first.
std::string title_of(const RunId& run) {
  return "task " + std::to_string(run.task) +
         (run.rank > 0 ? ", rank " + std::to_string(run.rank) + "," : "");
}

void log_start(const Start& start, const RunOrder& order) {
  const std::string what = start.program.job.empty() ? join(order.command, " ") : start.program.job;
  spdlog::info("{} started{}{}: {}", title_of(start.id),
               start.id.attempt > 1 ? ", attempt " + std::to_string(start.id.attempt) : "",
               start.gpus.empty() ? "" : ", on GPU " + join(start.gpus, ","),
               shortened(printable(what.substr(0, 400)), 100));
}

void log_end(const RunReport& run, const RunEnd& end, Millis duration) {
  // Only the queue knows whether a rank was cancelled, or had to end with another.
  const bool is_stopped_rank = run.rank_status.ready && end.outcome == Outcome::cancelled;
  const bool is_fine = end.error.empty() || end.outcome == Outcome::stopped;
  spdlog::log(is_fine ? spdlog::level::info : spdlog::level::warn, "{} {} after {}{}",
              title_of(run.id), name_of(is_stopped_rank ? Outcome::stopped : end.outcome),
              format_duration(duration), is_fine ? "" : ": " + first_line(end.error));
}

/// If it only lost a peer, that rank is left to end with an error of its own.
bool dooms_other_ranks(const RunReport& report, const RunEnd& end) {
  return report.rank_status.ready && report.pid && !is_clean(end.outcome) && !is_secondary_failure(end.error);
}

/// Takes out of the batch what the queue must not hear of before its files have arrived. The rest
/// goes ahead, so that metrics are live however large a checkpoint is.
void hand_over_files(Collector::Batch& batch, RunFileTransfer& transfer) {
  std::erase_if(batch.events, [&](const TaskEvent& event) {
    const bool has_files = std::holds_alternative<CheckpointEvent>(event.what);
    if (has_files) {
      transfer.deliver({.events = {event}});
    }
    return has_files;
  });
  if (batch.end) {
    transfer.deliver({.end = std::exchange(batch.end, std::nullopt)});
  }
}

}  // namespace

Runs::Runs(EventLoop& loop, const Workplace& workplace, GpuSet& gpus, std::function<void()> on_news)
    : loop_(loop),
      workplace_(workplace),
      gpus_(gpus),
      on_news_(std::move(on_news)),
      keepers_(loop, workplace.spool.lock(),
               {.started = [this](const RunId& id,
                                  const Started& started) { keeper_started(id, started); },
                .ended = [this](const RunId& id, Exit exit) { keeper_ended(id, std::move(exit)); },
                .keeper_died =
                    [this](const RunId& id, int session) {
                      runs_.at(id).dead_keeper = session;
                      collect(runs_.at(id));
                    },
                .idleness_changed =
                    [this](const RunId& id, Idleness idleness) {
                      runs_.at(id).report.rank_status.idle_for =
                          idleness.idle_ms > 0 ? std::optional(Millis(idleness.idle_ms))
                                               : std::nullopt;
                      on_news_();
                    }}) {}

void Runs::start(Start given) {
  const RunId id = given.id;
  Run& run = runs_
                 .emplace(id, Run{.collector = Collector(std::move(given), workplace_),
                                  .started_at = system_clock().uptime(),
                                  .report = {.id = id}})
                 .first->second;
  const Start& start = run.collector.start();
  run.gpus = start.gpus;
  run.grace = start.policy.grace;
  if (stopping_) {
    ended(start.id, Exit{.intervention = Outcome::stopped});
    return;
  }
  if (workplace_.mirror == nullptr) {
    execute(start);
    return;
  }
  const auto tell = [this, task = start.id.task](const std::string& text) {
    notices_.push_back({"transfer", "task " + std::to_string(task) + ": " + text});
    on_news_();
  };
  run.is_fetching = true;
  run.transfer = std::make_unique<RunFileTransfer>(
      loop_, *workplace_.mirror, start,
      RunFileTransfer::Callbacks{
          .fetched = [this,
                      start](std::optional<Exit> failure) { fetched(start, std::move(failure)); },
          .delivered = [this, &run](Collector::Batch batch) { report(run, std::move(batch)); },
          .tell = tell});
}

void Runs::fetched(const Start& start, std::optional<Exit> failure) {
  Run& run = runs_.at(start.id);
  run.is_fetching = false;
  if (run.called_off) {
    ended(start.id, Exit{.intervention = *run.called_off});
  } else if (failure) {
    ended(start.id, std::move(*failure));
  } else {
    execute(start);
  }
}

void Runs::await_launch(const Start& start) {
  Run& run = runs_.at(start.id);
  if (start.id.rank == 0) {
    run.master_port = claim_port();
  }
  run.waiting = start;
  run.report.rank_status = {.ready = true, .port = run.master_port.port};
  on_news_();
}

void Runs::launch(const Launch& launch) {
  if (const auto run = runs_.find(launch.id); run != runs_.end() && run->second.waiting) {
    run->second.started_at = system_clock().uptime();
    execute(std::exchange(run->second.waiting, std::nullopt).value(), launch);
  }
}

void Runs::execute(const Start& start, const std::optional<Launch>& launch) {
  try {
    const bool is_job = !start.program.job.empty();
    const bool must_wait = start.needs.ranks > 0 && !launch;
    if (must_wait && !is_job) {
      await_launch(start);
      return;
    }
    RunOrder order = prepare_run(start, workplace_, launch);
    if (is_job && !launch && begin_libtorch_step(start.id, order)) {
      return;
    }
    if (must_wait) {
      await_launch(start);
      return;
    }
    runs_.at(start.id).setting = {.cwd = order.cwd, .params = order.environment.at("JQ_PARAMS")};
    order.continues_log = runs_.at(start.id).has_had_libtorch_step;
    for (const std::string& gpu : start.gpus) {
      order.gpu_locks.push_back(gpus_.use_lock(gpu));
    }
    keepers_.run(start.id, order);
    log_start(start, order);
  } catch (const UserError& error) {
    ended(start.id, Exit{.intervention = Outcome::failed, .detail = error.what()});
  } catch (const std::runtime_error& error) {
    ended(start.id, Exit{.intervention = Outcome::lost, .detail = error.what()});
  }
}

bool Runs::begin_libtorch_step(const RunId& id, const RunOrder& task) {
  Run& run = runs_.at(id);
  run.libtorch_step = libtorch_.step_before(task);
  if (run.libtorch_step) {
    run.has_had_libtorch_step = true;
    keepers_.run(id, *run.libtorch_step);
  }
  return run.libtorch_step.has_value();
}

void Runs::keeper_started(const RunId& id, const Started& started) {
  Run& run = runs_.at(id);
  if (run.libtorch_step) {
    return;
  }
  run.report.pid = started.pid;
  run.report.setting = std::move(run.setting);
  if (!started.commit.empty()) {
    run.report.setting->git = {.commit = started.commit, .dirty = started.is_dirty};
  }
}

void Runs::keeper_ended(const RunId& id, Exit exit) {
  Run& run = runs_.at(id);
  const std::optional<RunOrder> step = std::exchange(run.libtorch_step, std::nullopt);
  if (!step) {
    ended(id, std::move(exit));
  } else if (run.called_off) {
    ended(id, {.intervention = *run.called_off});
  } else if (exit.code != 0 || exit.intervention != Outcome::succeeded) {
    ended(id, exit_after_failed_fetch(std::move(exit)));
  } else {
    libtorch_.note_success(*step);
    execute(run.collector.start());
  }
}

void Runs::stop(const Stop& stop) {
  if (const auto run = runs_.find(stop.id); run != runs_.end()) {
    this->stop(run->second,
               {.reason = stop.stale ? Outcome::lost : Outcome::cancelled, .at_once = stop.stale});
  }
}

void Runs::stop_all(bool at_once) {
  stopping_ = true;
  for (auto& [id, run] : runs_) {
    run.report.rank_status.stopping |= run.report.rank_status.ready && !run.exit;
    stop(run, {.reason = Outcome::stopped, .at_once = at_once});
  }
}

void Runs::stop(Run& run, const StopOrder& order) {
  if (run.transfer && order.reason == Outcome::lost) {
    run.transfer->abandon();
  } else if (run.transfer && order.reason == Outcome::cancelled) {
    run.transfer->lose_patience();
  }
  if (run.is_fetching) {
    run.called_off = order.reason;
    run.transfer->stop_fetching();
  } else if (run.waiting) {
    run.waiting.reset();
    run.called_off = order.reason;
    ended(run.report.id, {.intervention = order.reason});
  } else {
    if (run.libtorch_step) {
      run.called_off = order.reason;  // The order may cross with the step's end.
    }
    keepers_.stop(run.report.id, order);
  }
}

void Runs::ended(const RunId& id, Exit exit) {
  Run& run = runs_.at(id);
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

void Runs::collect(Run& run) {
  if (run.collecting || run.has_ended || run.report.events.size() > most_unsent_events ||
      !(run.exit || run.dead_keeper || run.collector.has_news())) {
    return;
  }
  // This needs nothing of the storage, which may hang, and so no other thread.
  if (run.exit && run.exit->is_plain) {
    collected(run, run.collector.collect(run.exit));
    return;
  }
  run.collecting = true;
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
        run.collecting = false;
      });
}

void Runs::collected(Run& run, Collector::Batch batch) {
  run.collecting = false;
  const bool has_more = batch.has_more;
  for (const TaskEvent& event : batch.events) {
    if (const auto* problem = std::get_if<ProblemEvent>(&event.what)) {
      spdlog::warn("task {}: {}", run.report.id.task, problem->message);
    }
  }
  if (batch.end) {
    run.has_ended = true;
    const Millis duration = system_clock().uptime() - run.started_at;
    log_end(run.report, *batch.end, duration);
    if (run.report.pid) {
      gpus_.record_run(run.gpus, batch.end->outcome, duration);
    } else if (batch.end->outcome == Outcome::lost && !run.called_off && !batch.end->is_gpu_fault) {
      trouble_ = "it could not start a task: " + batch.end->error;
      trouble_until_ = system_clock().uptime() + pause_after_trouble;
    }
  }
  if (run.transfer) {
    // Its end waits for its files, and the other ranks should not.
    if (batch.end && dooms_other_ranks(run.report, *batch.end)) {
      run.report.rank_status.stopping = true;
      on_news_();
    }
    hand_over_files(batch, *run.transfer);
  }
  report(run, std::move(batch));
  if (run.exit || run.dead_keeper || has_more) {
    collect(run);
  }
}

void Runs::report(Run& run, Collector::Batch batch) {
  if (batch.end || !batch.events.empty()) {
    std::ranges::move(batch.events, std::back_inserter(run.report.events));
    run.report.end = std::move(batch.end);
    on_news_();
  }
}

std::vector<RunReport> Runs::reports() {
  std::vector<RunReport> reports;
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
    // After the next starts, where it can be: the id of a run that had a process is never reused.
    if (run.end_sent && run.report.pid) {
      loop_.post([this, ended = id] { workplace_.spool.forget(ended); });
    } else if (run.end_sent) {
      workplace_.spool.forget(id);
    }
    return run.end_sent;
  });
  for (auto& [id, run] : runs_) {
    if (run.pid_sent) {
      run.report.setting.reset();
    }
    std::vector<TaskEvent>& events = run.report.events;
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
    if (run.report.pid && !run.exit && !run.dead_keeper) {
      live.push_back(
          {.id = id, .pid = *run.report.pid, .gpus = run.gpus, .received_at = run.received_at});
    }
  }
  return live;
}

bool Runs::is_running() const {
  return std::ranges::any_of(runs_, [](const auto& entry) { return !entry.second.has_ended; });
}

bool Runs::is_held_up() const {
  return std::ranges::any_of(runs_, [](const auto& entry) {
    return entry.second.transfer && entry.second.transfer->is_held_up();
  });
}

bool Runs::is_busy() const {
  return std::ranges::any_of(runs_, [](const auto& entry) { return !entry.second.report.end; });
}

std::set<std::string> Runs::gpus_in_use() const {
  std::set<std::string> in_use;
  for (const auto& [id, run] : runs_) {
    if (!run.report.end) {
      in_use.insert(run.gpus.begin(), run.gpus.end());
    }
  }
  return in_use;
}

std::string Runs::trouble() const {
  return system_clock().uptime() < trouble_until_ ? trouble_ : "";
}

Millis Runs::longest_grace() const {
  Millis longest{0};
  for (const auto& [id, run] : runs_) {
    longest = std::max(longest, run.grace);
  }
  return longest;
}

}  // namespace jobq
