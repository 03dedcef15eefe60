#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "workers/dead_worker_recovery.hpp"
#include "workers/detached/status_files.hpp"
#include "workers/host/service_notifier.hpp"
#include "workers/probe/probes.hpp"
#include "workers/probe/sampler.hpp"
#include "workers/probe/stall_watch.hpp"
#include "workers/run/runs.hpp"
#include "workers/site.hpp"

namespace jobq::workers {

/// A worker that has joined its queue. It keeps one exchange going at a time, and whatever happens
/// meanwhile rides on the next, so a busy worker shares its commits between tasks.
class Worker {
 public:
  Worker(EventLoop& loop, Keepers& keepers, const Site& site, const Workplace& workplace,
         GpuSet& gpus, const WorkerOptions& options);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// It then works in the loop, which it stops once it is stopped, drained or, if so asked, idle.
  void start();

  /// Whether it left only because its spool was purged.
  [[nodiscard]] bool wants_a_successor() const { return leaving_ == Leaving::purged && !shutdown_; }

 private:
  /// Why its next request is the last, apart from a signal.
  enum class Leaving : std::uint8_t { no, done, purged };

  /// From the first signal on. Times are uptimes.
  struct Shutdown {
    Millis began_at{0};
    /// Until when it keeps trying a queue that does not answer.
    Millis give_up_at{0};
    /// By a second signal.
    bool is_hurried = false;
  };

  void want_exchange();
  void exchange();
  void answered(protocol::Reply reply, const std::string& trouble);
  /// Any thread may call it. `is_suspect` makes it try a write, which costs more.
  [[nodiscard]] std::string look_for_trouble(bool is_suspect) const;
  [[nodiscard]] Leaving reason_to_leave(const protocol::Reply& reply) const;
  void failed(const std::string& error);
  void exchange_again(Millis at_the_latest);
  void note_trouble(const std::string& trouble);
  void tell(protocol::Notice notice);
  std::set<std::string> hold_free_gpus();

  void empty_trash();
  void tick();
  void write_status_files();
  [[nodiscard]] bool has_work_left() const;
  [[nodiscard]] bool can_deliver() const;
  [[nodiscard]] bool should_give_up() const;
  void give_up();
  void stop_by_signal();

  EventLoop& loop_;
  Link& link_;
  const Site& site_;
  const Workplace& workplace_;
  GpuSet& gpus_;
  bool until_idle_;
  std::optional<Millis> linger_;
  Millis busy_at_;
  bool is_detached_;

  ServiceNotifier service_;
  StatusFiles status_files_;
  std::optional<int> bell_;
  Runs runs_;
  Sampler sampler_;
  Probes probes_;
  StallWatch stalls_;
  DeadWorkerRecovery recovery_;
  EventLoop::Subscription signals_;
  EventLoop::Subscription ringing_;
  EventLoop::Subscription next_exchange_;
  EventLoop::Subscription next_tick_;

  std::int64_t sequence_ = 0;
  bool exchanging_ = false;
  bool wanted_ = false;
  std::vector<protocol::Notice> notices_;
  std::int64_t notices_told_ = 0;
  std::vector<protocol::Peer> peers_;
  std::set<std::string> unavailable_gpus_;
  std::map<std::string, std::string> gpu_holders_;
  std::string trouble_;
  std::string last_error_;
  /// At first it is whatever a process that died has left.
  bool has_trash_ = true;
  bool emptying_trash_ = false;

  Leaving leaving_ = Leaving::no;
  std::optional<Shutdown> shutdown_;
  bool has_said_farewell_ = false;
};

}  // namespace jobq::workers
