#include "workers/worker.hpp"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "base/errors.hpp"
#include "queue/storage/disk_trouble.hpp"
#include "workers/stop_signals.hpp"

namespace jobq::workers {
namespace {

using namespace std::chrono_literals;

constexpr Millis busy_tick = 100ms;
constexpr Millis idle_tick = 250ms;
/// While it waits for something that rings no bell: disk space, a lock, another worker's progress.
constexpr Millis recheck_interval = 500ms;
/// Beyond the tasks' grace, for their checkpoints to be synced and their ends recorded.
constexpr Millis stop_margin = 20s;
/// `timeout` and a closing terminal both signal twice, and do not mean "kill the tasks" by it.
constexpr Millis double_signal_interval = 300ms;
/// After a second signal, for another host to hear of the killed tasks.
constexpr Millis hurried_margin = 5s;

bool has_any_ended_as(Outcome outcome, const std::vector<protocol::RunReport>& runs) {
  return std::ranges::any_of(
      runs, [&](const protocol::RunReport& run) { return run.end && run.end->outcome == outcome; });
}

void log_departure(const protocol::Reply& reply) {
  if (reply.draining || reply.tasks_left == 0) {
    spdlog::info(reply.draining ? "drained" : "nothing left to run");
  } else {
    spdlog::warn("leaving {} task{} that this worker cannot run; see 'jq list' and 'jq why ID'",
                 reply.tasks_left, reply.tasks_left == 1 ? "" : "s");
  }
}

}  // namespace

Worker::Worker(EventLoop& loop, Keepers& keepers, const Site& site, const Workplace& workplace,
               GpuSet& gpus, const WorkerOptions& options)
    : loop_(loop),
      link_(*site.link),
      site_(site),
      workplace_(workplace),
      gpus_(gpus),
      until_idle_(options.until_idle),
      linger_(options.linger),
      busy_at_(loop.clock().uptime()),
      is_detached_(!options.listen.empty()),
      service_(current_environment()),
      status_files_(options.listen),
      bell_(link_.bell()),
      runs_(loop, keepers, workplace, gpus, [this] { want_exchange(); }),
      sampler_(loop, gpus, [this] { want_exchange(); }),
      probes_(loop, [this] { want_exchange(); }),
      stalls_(loop, runs_, sampler_),
      recovery_(loop, link_, site.spools, workplace, [this] { want_exchange(); }),
      signals_(loop.on_signals(stop_signals(), [this] { stop_by_signal(); })) {}

Worker::~Worker() {
  // A run's transfer may be waiting for a line that has died.
  if (site_.mirror && runs_.size() > 0) {
    site_.mirror->transfers().pipe().close();
  }
}

void Worker::start() {
  if (bell_) {
    ringing_ = loop_.when_readable(*bell_, [this] {
      link_.clear_bell();
      want_exchange();
    });
  } else {
    spdlog::warn("no inotify instance is free, so new tasks are noticed only twice a second");
  }
  service_.ready();
  recovery_.clear_old_spools();
  want_exchange();
  tick();
}

void Worker::want_exchange() {
  // Posted, so that all the news of this turn of the loop goes in one request.
  if (!std::exchange(wanted_, true) && !exchanging_) {
    loop_.post([this] { exchange(); });
  }
}

void Worker::exchange() {
  wanted_ = false;
  exchanging_ = true;
  unavailable_gpus_ = hold_free_gpus();
  gpu_holders_ = gpus_.holders();
  for (const std::vector<protocol::Notice>& notices :
       {gpus_.take_notices(), runs_.take_notices()}) {
    for (const protocol::Notice& notice : notices) {
      spdlog::warn("{}", notice.detail);
      tell(notice);
    }
  }
  if (runs_.size() > 0 || recovery_.is_busy(peers_)) {
    busy_at_ = loop_.clock().uptime();
  }
  // It is never taken back, as the queue may have heard it although no answer came.
  has_said_farewell_ |= (leaving_ != Leaving::no || shutdown_) && !has_work_left();
  protocol::Request request{
      .worker = workplace_.worker,
      .sequence = ++sequence_,
      .runs = runs_.reports(),
      .notices = notices_,
      .paused = shutdown_ ? "it is stopping" : recovery_.reason_to_pause(),
      .unavailable_gpus = unavailable_gpus_,
      .until_idle = until_idle_,
      .leaving = has_said_farewell_,
      .samples = sampler_.backlog().unacknowledged(),
      .answers = probes_.answers(),
      .drains_if_idle = linger_ && loop_.clock().uptime() >= busy_at_ + *linger_,
      .gpu_holders = gpu_holders_};
  // Slurm and a shutdown signal processes one by one, so the worker's own turn may be coming.
  if (request.paused.empty() && runs_.was_any_stopped_unasked()) {
    request.paused = "a task was stopped from outside";
  }
  const bool is_suspect = !trouble_.empty() || has_any_ended_as(Outcome::lost, request.runs);
  loop_.offload(
      EventLoop::Lane::queue,
      [this, is_suspect, request = std::move(request), trouble = runs_.trouble()]() mutable {
        if (trouble.empty()) {
          trouble = look_for_trouble(is_suspect);
        }
        if (request.paused.empty()) {
          request.paused = trouble;
        }
        if (site_.data_copies) {
          request.data_copies = site_.data_copies->held();
        }
        return [this, reply = link_.exchange(request), trouble]() mutable {
          answered(std::move(reply), trouble);
        };
      },
      [this](const std::string& error) { failed(error); });
}

std::string Worker::look_for_trouble(bool is_suspect) const {
  if (!workplace_.spool.is_whole()) {
    return "its folder has been purged, so it starts again once its tasks have ended";
  }
  if (site_.mirror) {
    site_.mirror->remake_if_purged();
  }
  const std::string trouble = storage::disk_trouble(workplace_.storage, site_.spools.parent_path());
  return trouble.empty() && is_suspect ? storage::write_trouble(workplace_.storage) : trouble;
}

std::set<std::string> Worker::hold_free_gpus() {
  // Those of runs that have ended are locked anew, in case a process that will not die has one.
  gpus_.keep_only(runs_.gpus_in_use());
  return gpus_.hold_free();
}

void Worker::answered(protocol::Reply reply, const std::string& trouble) {
  // A worker whose farewell was heard, but not answered, is refused when it repeats it.
  const bool may_be_repeat = has_said_farewell_ && !last_error_.empty();
  if (reply.refused && !may_be_repeat) {
    throw UserError("the queue was removed or replaced under this worker; start the worker again");
  }
  status_files_.heard_from_queue();
  if (has_said_farewell_) {
    workplace_.spool.remove();
    status_files_.holds(false, recovery_.is_busy(peers_));
    loop_.stop();
    return;
  }
  if (!std::exchange(last_error_, "").empty()) {
    spdlog::info("the queue answers again");
  }
  notices_.clear();
  runs_.acknowledge();
  for (protocol::Start& start : reply.starts) {
    runs_.start(std::move(start));
  }
  for (const protocol::Launch& launch : reply.launches) {
    runs_.launch(launch);
  }
  for (const protocol::Stop& stop : reply.stops) {
    runs_.stop(stop);
  }
  for (const protocol::Probe& probe : reply.probes) {
    probes_.start(probe, runs_.live());
  }
  sampler_.backlog().acknowledge();
  probes_.acknowledge();
  gpus_.wait_for(reply.gpus_wanted, std::move(reply.suitable_gpus));
  gpus_.keep_only(runs_.gpus_in_use());
  note_trouble(trouble);
  has_trash_ |= reply.has_trash;
  empty_trash();
  peers_ = reply.peers;
  recovery_.watch(peers_);
  write_status_files();

  leaving_ = reason_to_leave(reply);
  if (leaving_ == Leaving::done) {
    log_departure(reply);
  }
  const bool is_unsettled = !trouble.empty() || !bell_ || (until_idle_ && runs_.size() == 0);
  exchange_again(
      leaving_ != Leaving::no || (shutdown_ && !has_work_left())
          ? 0ms
          : std::min(reply.call_again_in, is_unsettled ? recheck_interval : Millis::max()));
}

Worker::Leaving Worker::reason_to_leave(const protocol::Reply& reply) const {
  if (runs_.size() > 0 || probes_.is_busy()) {
    return Leaving::no;
  }
  if (reply.draining) {
    return Leaving::done;
  }
  if (!trouble_.empty() && !workplace_.spool.is_whole()) {
    return Leaving::purged;
  }
  // News since the request was made, such as a recovered task, may have ended the idleness.
  return reply.idle && !wanted_ && !recovery_.is_busy(peers_) ? Leaving::done : Leaving::no;
}

void Worker::failed(const std::string& error) {
  if (std::exchange(last_error_, error) != error) {
    spdlog::warn("{}; tasks keep running, and the worker keeps trying", error);
  }
  gpus_.wait_for(0, {});
  gpus_.keep_only(runs_.gpus_in_use());
  // Still marked as exchanging, so that news does not turn a full disk into a busy loop.
  next_exchange_ = loop_.after(busy_tick, [this] { exchange(); });
}

void Worker::exchange_again(Millis at_the_latest) {
  exchanging_ = false;
  next_exchange_ = loop_.after(at_the_latest, [this] { want_exchange(); });
  if (std::exchange(wanted_, false)) {
    want_exchange();
  }
}

void Worker::note_trouble(const std::string& trouble) {
  if (std::exchange(trouble_, trouble) == trouble) {
    return;
  }
  const protocol::Notice notice = trouble.empty()
                                      ? protocol::Notice{"worker-resumed", "it takes tasks again"}
                                      : protocol::Notice{"worker-paused", trouble};
  spdlog::warn("the worker {}",
               trouble.empty() ? "takes tasks again" : "takes no tasks: " + trouble);
  service_.status(notice.detail);
  tell(notice);
  want_exchange();
}

void Worker::tell(protocol::Notice notice) {
  notice.number = ++notices_told_;
  notices_.push_back(std::move(notice));
}

void Worker::empty_trash() {
  if (emptying_trash_ || !std::exchange(has_trash_, false)) {
    return;
  }
  emptying_trash_ = true;
  loop_.offload(
      EventLoop::Lane::files,
      [this] {
        link_.open_another()->empty_trash();
        return [this] {
          emptying_trash_ = false;
          empty_trash();
        };
      },
      [this](const std::string& error) {
        spdlog::warn("cannot remove old files: {}", error);
        emptying_trash_ = false;
      });
}

void Worker::tick() {
  service_.alive();
  runs_.poll();
  const std::vector<LiveRun> live = runs_.live();
  sampler_.poll(live);
  stalls_.poll(live);
  recovery_.watch(peers_);
  if (!exchanging_) {
    // A GPU that comes free rings no bell.
    if (!unavailable_gpus_.empty() &&
        (hold_free_gpus() != unavailable_gpus_ || gpus_.holders() != gpu_holders_)) {
      want_exchange();
    }
    gpus_.keep_only(runs_.gpus_in_use());
  }
  write_status_files();
  if (should_give_up()) {
    give_up();
  } else if (shutdown_ && loop_.clock().uptime() >= shutdown_->give_up_at && has_work_left()) {
    service_.stopping(stop_margin);
  }
  const Millis interval =
      runs_.size() > 0 || gpus_.is_waiting() || recovery_.is_busy(peers_) ? busy_tick : idle_tick;
  next_tick_ = loop_.after(std::min(interval, service_.watchdog_interval().value_or(interval)),
                           [this] { tick(); });
}

void Worker::write_status_files() {
  status_files_.holds(runs_.is_running(), runs_.size() > 0 || recovery_.is_busy(peers_));
}

bool Worker::has_work_left() const {
  return runs_.is_busy() || recovery_.is_recovering();
}

bool Worker::can_deliver() const {
  return last_error_.empty() && !runs_.is_held_up() &&
         (!site_.mirror || site_.mirror->transfers().pipe().is_connected());
}

void Worker::give_up() {
  spdlog::warn("exiting without the queue; the next worker will deliver what is left");
  link_.hang_up();
  if (site_.mirror) {
    site_.mirror->transfers().pipe().close();  // The loop waits for a recovery that is under way.
  }
  loop_.stop();
}

// While the queue takes them, files on their way are waited for, unless the user insists.
bool Worker::should_give_up() const {
  const Millis now = loop_.clock().uptime();
  return shutdown_ && now >= shutdown_->give_up_at && !runs_.is_running() &&
         (!can_deliver() ||
          (shutdown_->is_hurried && now >= shutdown_->give_up_at + hurried_margin));
}

void Worker::stop_by_signal() {
  const bool again = shutdown_.has_value();
  const Millis now = loop_.clock().uptime();
  // A pool's worker may be told by Slurm, by its batch script and by the pool, all for one stop.
  if (again && (is_detached_ || now - shutdown_->began_at < double_signal_interval)) {
    return;
  }
  shutdown_ =
      again ? Shutdown{.began_at = shutdown_->began_at, .give_up_at = now, .is_hurried = true}
            : Shutdown{.began_at = now, .give_up_at = now + runs_.longest_grace() + stop_margin};
  if (runs_.is_busy()) {
    spdlog::info("{}{}", again ? "killing the tasks" : "stopping: tasks may checkpoint first",
                 again || is_detached_ ? "" : "; signal again to kill them");
  }
  service_.stopping(runs_.longest_grace() + 2 * stop_margin);
  runs_.stop_all(again);
  want_exchange();
}

}  // namespace jobq::workers
