#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/file.hpp"

namespace jobq::step {

using Words = std::vector<std::string>;

inline void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

struct Command {
  /// The first is the program's path.
  Words words;
  Environment environment;
  /// What it gets as descriptor 3, if not -1.
  int passed = -1;
};

/// Starts processes, and adopts their orphans. It takes over SIGTERM and SIGCHLD for good, since a
/// step that has done its work should report that, whatever comes.
class Children {
 public:
  Children();

  /// Throws UserError.
  pid_t start(const Command& command, int output, int errors = STDERR_FILENO);
  /// Returns its exit code, with what it printed in `log`.
  int run(const Command& command, const fs::path& log);

  /// Returns when a process has ended, SIGTERM has come, `descriptor` is readable, or at `limit`.
  void wait(Millis limit, int descriptor = -1);

  /// As waitpid(2) gives it; nullopt while it runs.
  [[nodiscard]] std::optional<int> status_of(pid_t child) const;
  [[nodiscard]] bool any_left() const { return any_left_; }
  [[nodiscard]] bool asked_to_stop() const { return asked_to_stop_; }

  static void signal_all(int signal);

 private:
  /// Reaps, and returns the sender of a SIGTERM that has come since the last call.
  [[nodiscard]] std::optional<pid_t> take_signals();

  File signals_;
  std::map<pid_t, std::optional<int>> started_;
  bool any_left_ = false;
  bool asked_to_stop_ = false;
};

/// 128 + N for signal N.
int exit_code_of(int status);

}  // namespace jobq::step
