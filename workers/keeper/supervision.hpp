#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/clock.hpp"
#include "workers/host/memory_limit.hpp"
#include "workers/keeper/children.hpp"
#include "workers/keeper/given_folders.hpp"
#include "workers/keeper/idle_watch.hpp"
#include "workers/keeper/orders.hpp"
#include "workers/keeper/shared_memory.hpp"
#include "workers/keeper/task_output.hpp"
#include "workers/keeper/warm_processes.hpp"

namespace jobq::workers {

/// One task, from its launch until its last descendant is gone. Time limits, the grace and the
/// memory limit are enforced here, so they hold while the worker is busy, frozen or locked out.
class Supervision {
 public:
  Supervision(const RunOrder& order, KeeperChannel& worker, const Children& children,
              WarmProcesses& warm);

  /// Nullopt if the worker went away before the task ended; the task has then been killed.
  std::optional<Exit> run();

  /// Whether some process has survived SIGKILL. The task's GPUs stay locked while this object
  /// lives.
  [[nodiscard]] bool is_stuck() const { return exit_.stuck; }
  void outwait_survivors() const;

 private:
  using Stopwatch = std::chrono::steady_clock;
  using Deadline = Stopwatch::time_point;

  Started start();
  void wait_for_news();
  /// Acts on the news. True once there is nothing left to wait for.
  bool settle();
  bool reap();
  void obey_worker();
  void pause(bool is_wanted);
  void enforce_limits();
  void watch_for_idleness();
  void note_time_of_end();
  void ask_to_end() const;
  void stop(Outcome reason, bool at_once, const std::string& detail = {});
  bool is_terminated_too();
  void finish();

  const RunOrder& order_;
  KeeperChannel& worker_;
  const Children& children_;
  WarmProcesses& warm_;

  std::optional<GivenFolders> given_;
  std::optional<TaskOutput> output_;
  std::unique_ptr<MemoryLimit> memory_;
  std::vector<File> gpu_locks_;
  File readiness_;
  SharedMemory shared_memory_;
  IdleWatch idle_watch_;
  Idleness idleness_;

  int pid_ = 0;
  bool main_has_ended_ = false;
  /// The keeper itself has had a SIGTERM.
  bool was_terminated_ = false;
  bool abandoned_ = false;
  bool is_paused_ = false;
  bool has_been_paused_ = false;
  Exit exit_;

  Deadline timeout_at_ = Deadline::max();
  Deadline kill_at_ = Deadline::max();
  Deadline next_check_;
  /// Until then, a failure is put down to the storage's having been nearly full.
  Deadline blames_disk_until_ = Deadline::min();
};

}  // namespace jobq::workers
