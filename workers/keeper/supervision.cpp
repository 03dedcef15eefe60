#include "workers/keeper/supervision.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <span>
#include <system_error>
#include <thread>

#include "base/errors.hpp"
#include "base/subprocess.hpp"
#include "queue/storage/git_state.hpp"
#include "workers/keeper/launch.hpp"
#include "workers/keeper/task_folders.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

constexpr Millis check_interval = 200ms;
/// For a `tee` or a logger behind the task to write its last lines.
constexpr Millis linger = 200ms;
/// A process can fork between the listing and the kill, so the kill is repeated.
constexpr Millis kill_interval = 10ms;
/// After this, what survives SIGKILL is stuck in a driver or on a dead mount.
constexpr Millis kill_patience = 10s;
/// Slurm signals a job's processes one by one, so the task may be dead before our turn has come.
constexpr Millis wait_for_own_sigterm = 1s;
/// A trainer whose save has failed removes the partial file, and takes some seconds to exit.
constexpr Millis low_disk_memory = 10s;

std::int64_t bytes_reported(const RunOrder& order) {
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(order.events, missing);
  return missing ? 0 : static_cast<std::int64_t>(size);
}

}  // namespace

Supervision::Supervision(const RunOrder& order, KeeperChannel& worker, const Children& children,
                         WarmProcesses& warm)
    : order_(order), worker_(worker), children_(children), warm_(warm), idle_watch_(order) {}

std::optional<Exit> Supervision::run() {
  Started started;
  try {
    started = start();
  } catch (const UserError& error) {
    return Exit{.intervention = Outcome::failed, .detail = error.what()};
  } catch (const std::system_error& error) {
    return Exit{.intervention = Outcome::lost, .detail = error.what()};
  }
  worker_.send(started);
  do {
    wait_for_news();
  } while (!settle());
  finish();
  return abandoned_ ? std::nullopt : std::optional(exit_);
}

Started Supervision::start() {
  prepare_folders(order_);
  given_.emplace(order_);
  const GitState git =
      (order_.asks_git ? storage::git_state(order_.cwd) : std::nullopt).value_or(GitState());
  storage::LogWriter log(order_.log, order_.log_limit);
  if (order_.continues_log) {
    log.resume();
  }
  output_.emplace(std::move(log));
  TaskDescriptors descriptors{.output = output_->out.write_end.descriptor(),
                              .errors = output_->errors.write_end.descriptor()};
  for (const std::string& path : order_.gpu_locks) {
    const File& lock = gpu_locks_.emplace_back(File::open(path, O_RDONLY));
    if (::flock(lock.descriptor(), LOCK_SH) != 0) {
      throw_errno("lock", path);
    }
    descriptors.inherited.push_back(lock.descriptor());
  }
  if (order_.memory > 0) {
    memory_ = limit_memory(order_.memory, order_.cgroups, "task-" + random_name());
    descriptors.cgroup = memory_->join_descriptor();
  }

  // Epoll lists descriptors in the order in which they became ready, which keeps the order of
  // stdout and stderr as well as two pipes allow.
  readiness_ = File(::epoll_create1(EPOLL_CLOEXEC));
  for (const int descriptor :
       {output_->out.read_end.descriptor(), output_->errors.read_end.descriptor(),
        children_.descriptor(), worker_.descriptor()}) {
    epoll_event interest{.events = EPOLLIN, .data = {.fd = descriptor}};
    if (::epoll_ctl(readiness_.descriptor(), EPOLL_CTL_ADD, descriptor, &interest) != 0) {
      throw_errno("watch", "the task's output");
    }
  }

  // Our own write ends stay open, or the pipes' ends would wake us just before the exit does.
  pid_ = warm_.launch(order_, descriptors);
  next_check_ = Stopwatch::now() + check_interval;
  if (order_.timeout_ms > 0) {
    timeout_at_ = Stopwatch::now() + Millis(order_.timeout_ms);
  }
  obey_worker();  // A stop may have arrived together with the order.
  return {.pid = pid_, .commit = git.commit, .is_dirty = git.dirty};
}

void Supervision::wait_for_news() {
  const Deadline now = Stopwatch::now();
  const Millis wait =
      now >= kill_at_
          ? kill_interval
          : std::chrono::ceil<Millis>(std::min({next_check_, timeout_at_, kill_at_}) - now);
  std::array<epoll_event, 4> ready{};
  const int count = ::epoll_wait(readiness_.descriptor(), ready.data(), ready.size(),
                                 static_cast<int>(std::max(wait, 0ms).count()));
  for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
    for (TaskOutput::Pipe* pipe : {&output_->out, &output_->errors}) {
      if (event.data.fd == pipe->read_end.descriptor()) {
        output_->pump(*pipe);
      }
    }
  }
}

bool Supervision::settle() {
  // At shutdown everything gets SIGTERM at once. The task's death is then not its own failure.
  if (children_.take_signals()) {
    was_terminated_ = true;
    stop(Outcome::stopped, false);
  }
  if (reap()) {
    return true;
  }
  obey_worker();
  enforce_limits();
  if (Stopwatch::now() < kill_at_) {
    return false;
  }
  Children::signal_all(SIGKILL, warm_.pids());
  exit_.stuck = Stopwatch::now() - kill_at_ > kill_patience;
  return exit_.stuck;
}

bool Supervision::reap() {
  const Children::Reaped reaped = Children::reap(pid_, warm_.pids());
  if (reaped.status && !main_has_ended_) {
    main_has_ended_ = true;
    note_time_of_end();
    if (WIFEXITED(*reaped.status)) {
      exit_.code = WEXITSTATUS(*reaped.status);
    } else {
      exit_.signal = WTERMSIG(*reaped.status);
    }
    // After a stop, the rest keep their grace: a wrapper script dies at once, while the trainer
    // under it is still writing its checkpoint.
    if (kill_at_ == Deadline::max()) {
      kill_at_ = Stopwatch::now() + linger;
    }
  }
  return reaped.none_left;
}

void Supervision::obey_worker() {
  if (worker_.is_closed()) {
    return;
  }
  while (const std::optional<KeeperMessage> message = worker_.receive()) {
    if (const auto* order = std::get_if<StopOrder>(&*message)) {
      stop(order->reason, order->at_once, order->detail);
    } else if (const auto* note = std::get_if<LogNote>(&*message)) {
      output_->add_note(note->text);
    } else if (const auto* pausing = std::get_if<PauseOrder>(&*message)) {
      pause(pausing->is_paused);
    }
  }
  if (worker_.is_closed()) {
    ::epoll_ctl(readiness_.descriptor(), EPOLL_CTL_DEL, worker_.descriptor(), nullptr);
    abandoned_ = !main_has_ended_ && exit_.intervention == Outcome::succeeded;
    stop(Outcome::lost, true);
  }
}

void Supervision::pause(bool is_wanted) {
  const bool pauses = is_wanted && kill_at_ == Deadline::max();
  if (std::exchange(is_paused_, pauses) == pauses) {
    return;
  }
  Children::signal_all(pauses ? SIGSTOP : SIGCONT, warm_.pids());
  if (pauses && !std::exchange(has_been_paused_, true)) {
    output_->add_note(
        "\njobq: this task saves faster than its checkpoints can leave this host, so it is paused "
        "whenever they would fill the disk. Save less often, or give --keep.\n");
  }
}

void Supervision::enforce_limits() {
  const Deadline now = Stopwatch::now();
  if (now >= timeout_at_) {
    timeout_at_ = Deadline::max();
    stop(Outcome::timeout, false);
  }
  if (now < next_check_) {
    return;
  }
  next_check_ = now + check_interval;
  shared_memory_.look(false);
  if (is_storage_low(order_)) {
    blames_disk_until_ = now + low_disk_memory;
  }
  if (memory_ && memory_->exceeded()) {
    stop(Outcome::oom, true);
  } else if (has_written_beneath_storage(order_)) {
    // What it writes now would be hidden when the mount is back, and it would succeed without it.
    stop(Outcome::lost, true);
    exit_.detail = "the storage has gone";
  } else if (is_superseded(order_)) {
    stop(Outcome::lost, true);
    exit_.detail = "a later attempt has started";
  } else if (is_paused_) {
    Children::signal_all(SIGSTOP, warm_.pids());  // One may have forked just before.
  } else if (order_.patience_ms > 0) {
    watch_for_idleness();
  }
}

void Supervision::watch_for_idleness() {
  // A task that is being stopped has its whole grace, however quietly it saves.
  const bool is_exempt = order_.watches_for_stall && kill_at_ != Deadline::max();
  const Idleness idleness =
      is_exempt ? Idleness() : idle_watch_.look(output_->bytes_carried() + bytes_reported(order_));
  if (std::exchange(idleness_, idleness) != idleness) {
    worker_.send(idleness);
  }
}

void Supervision::note_time_of_end() {
  if (exit_.at_ms == 0) {
    exit_.at_ms = system_clock().now().time_since_epoch().count();
  }
}

void Supervision::ask_to_end() const {
  if (order_.stop_script.empty()) {
    Children::terminate_all(warm_.pids());
    return;
  }
  try {
    const File nothing = File::open("/dev/null", O_RDWR);
    Subprocess({"/bin/sh", "-c", order_.stop_script, "stop", std::to_string(pid_)},
               {.descriptors = std::vector(3, nothing.descriptor()),
                .closes_others = true,
                .environment = order_.environment,
                .isolation = Subprocess::Isolation::own_group})
        .release();
  } catch (const std::runtime_error&) {
    ::kill(pid_, SIGTERM);  // The engine's command passes it on.
  }
}

void Supervision::stop(Outcome reason, bool at_once, const std::string& detail) {
  if (!main_has_ended_ && exit_.intervention == Outcome::succeeded) {
    exit_.intervention = reason;
    exit_.detail = detail;
    note_time_of_end();
    shared_memory_.look(true);
    exit_.events_before_stop = bytes_reported(order_);
    kill_at_ = Stopwatch::now() + Millis(order_.grace_ms);
    pause(false);
    if (!at_once) {
      ask_to_end();
    }
  }
  if (at_once) {
    kill_at_ = std::min(kill_at_, Stopwatch::now());
  }
}

bool Supervision::is_terminated_too() {
  const Deadline limit = Stopwatch::now() + wait_for_own_sigterm;
  while (!was_terminated_ && Stopwatch::now() < limit) {
    pollfd signals{.fd = children_.descriptor(), .events = POLLIN};
    ::poll(&signals, 1, static_cast<int>(check_interval.count()));
    was_terminated_ = children_.take_signals();
  }
  return was_terminated_;
}

void Supervision::finish() {
  const bool died_of_sigterm = exit_.signal == SIGTERM || exit_.code == 128 + SIGTERM;
  if (died_of_sigterm && exit_.intervention == Outcome::succeeded && is_terminated_too()) {
    exit_.intervention = Outcome::stopped;
  }
  given_.reset();
  output_->finish();
  exit_.stderr_end = output_->stderr_end();
  if (exit_.code != 0 && exit_.intervention == Outcome::succeeded && memory_ &&
      memory_->exceeded()) {
    exit_.intervention = Outcome::oom;
  }
  exit_.was_disk_low = Stopwatch::now() < blames_disk_until_;
  if (exit_.code != 0 || exit_.intervention != Outcome::succeeded) {
    shared_memory_.remove();
  }
  if (exit_.code == 0) {
    try {
      sync_results(order_);
      exit_.is_plain = exit_.intervention == Outcome::succeeded && !exit_.stuck &&
                       order_.upload.empty() && !fs::exists(order_.events) &&
                       !fs::exists(order_.staging);
    } catch (const std::system_error& error) {
      exit_.intervention = Outcome::lost;
      exit_.detail = error.what();
    }
  }
}

void Supervision::outwait_survivors() const {
  while (!Children::reap(pid_).none_left) {
    Children::signal_all(SIGKILL, {});
    std::this_thread::sleep_for(1s);
  }
}

}  // namespace jobq::workers
