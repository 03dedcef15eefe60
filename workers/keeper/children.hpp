#pragma once

#include <optional>
#include <vector>

#include "base/file.hpp"

namespace jobq::workers {

/// All the descendants of this process. It makes the process a subreaper, so that no descendant
/// gets away by `setsid` or by forking twice, as one would from a kill of the process group.
class Children {
 public:
  /// Takes over all signal handling, and gives tasks the default for every signal.
  Children();

  /// Readable when a child has ended, or this process was told to stop.
  [[nodiscard]] int descriptor() const { return signals_.descriptor(); }

  /// Clears `descriptor`. True if SIGTERM had come.
  [[nodiscard]] bool take_signals() const;

  struct Reaped {
    /// From waitpid, if `pid` was among them.
    std::optional<int> status;
    bool none_left = false;
  };
  /// Here and below, `spared` are children that belong to no task.
  static Reaped reap(int pid, const std::vector<int>& spared = {});

  /// SIGTERM goes to all and not only to the first, which may be a script that passes nothing on.
  static void terminate_all(const std::vector<int>& spared);
  static void signal_all(int signal, const std::vector<int>& spared);

 private:
  File signals_;
};

}  // namespace jobq::workers
