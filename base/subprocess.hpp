#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/environment.hpp"

namespace jobq {

/// A child process. It is not reaped while this lives, so its id cannot pass to another process
/// that would then get its signals. Any thread may signal it or wait for it.
class Subprocess {
 public:
  /// With a group or a session of its own it also starts with no signal blocked, and without
  /// ignoring SIGHUP, SIGINT or SIGPIPE.
  enum class Isolation { none, own_group, own_session };

  struct Options {
    /// Its descriptors 0, 1, 2 and so on. For -1, and past the end, it has those of this process.
    std::vector<int> descriptors;
    /// Whether it goes without this process's other descriptors, close-on-exec or not.
    bool closes_others = false;
    /// This process's own, if unset.
    std::optional<Environment> environment;
    Isolation isolation = Isolation::none;
    /// It gets this signal when the Subprocess is destroyed, or the thread that started it ends.
    int orphan_signal = 0;
  };

  struct End {
    /// As a shell would give it: 128 + N after signal N.
    int status = 0;
    int signal = 0;
  };

  /// Looks for the program on this process's PATH. Throws UserError if it cannot be run.
  Subprocess(const std::vector<std::string>& command, const Options& options);

  /// Forks, and runs no program: the child exits with what `work` returns. `environment` and
  /// `closes_others` do not apply. Call it while this process has one thread.
  Subprocess(const std::function<int()>& work, const Options& options);

  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  /// Reaps it if it has ended, and never waits: a process that is stuck in a driver cannot die.
  ~Subprocess();

  [[nodiscard]] int pid() const { return pid_; }

  /// Returns its id, and leaves reaping it to the caller.
  int release() { return std::exchange(pid_, 0); }

  void signal(int number) const;

  [[nodiscard]] End wait() const;
  /// Nullopt if it is still running after `limit`.
  [[nodiscard]] std::optional<End> wait(Millis limit) const;

 private:
  int pid_;
  int orphan_signal_;
};

}  // namespace jobq
