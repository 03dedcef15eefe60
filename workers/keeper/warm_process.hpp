#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "workers/keeper/launch.hpp"

namespace jobq::workers {

/// A copy of a job's program that has loaded its libraries and no more, and forks later tasks. The
/// program's side, and the form of the messages, are in jobs/api/include/jobq/warm.hpp. Python's
/// side is python/jobq_warm/keeper.py.
///
/// It is not started on its own: a task leaves it behind. So the first task loses no time, and a
/// program that cannot load, or hangs as it does, is an ordinary task that does so.
class WarmProcess {
 public:
  /// Launches the task, with an offer to keep a copy of it. The copy will have only the variables
  /// of `shared`. `program` is the file that the order's command names.
  ///
  /// A `loader` is launched in the task's place. It gets the task as a fork would, once it has left
  /// the copy, since an interpreter cannot erase what it has seen.
  WarmProcess(const RunOrder& order, TaskDescriptors descriptors, fs::path program,
              const Environment& shared, const std::vector<std::string>& loader);
  WarmProcess(const WarmProcess&) = delete;
  WarmProcess& operator=(const WarmProcess&) = delete;
  /// Kills the copy.
  ~WarmProcess();

  [[nodiscard]] int first_task() const { return first_task_; }

  /// Takes note of a copy that has come or died. False if there is none and none will come.
  bool check();

  /// Zero until `check` has seen the copy.
  [[nodiscard]] int pid() const { return pid_; }

  /// As `launch`, in the current folder. Nullopt, and then nothing has started or will, if the copy
  /// is dead or stuck, or its program or one of its libraries has changed.
  [[nodiscard]] std::optional<int> fork(const RunOrder& order,
                                        const TaskDescriptors& descriptors) const;

 private:
  /// Device, inode, and the seconds and nanoseconds of its last change; zeros if it is missing.
  using FileVersion = std::tuple<dev_t, ino_t, std::int64_t, std::int64_t>;
  static FileVersion version_of(const fs::path& file);

  bool adopt(int pid);

  fs::path program_;
  std::map<std::string, FileVersion> code_;
  File socket_;
  int first_task_ = 0;
  int pid_ = 0;
};

}  // namespace jobq::workers
