#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/file.hpp"
#include "base/flag.hpp"
#include "base/socket_pair.hpp"
#include "base/subprocess.hpp"

namespace jobq::workers {

/// A program that carries a pipe, such as `ssh`. It has a session of its own, so that Ctrl-C leaves
/// it to its owner. It is killed with its process group when this is destroyed, and killed alone
/// when the thread that started it ends.
class ChildProcess {
 public:
  /// Looks for the program on PATH, and makes `socket` its stdin and stdout. Throws UserError.
  ChildProcess(const std::vector<std::string>& command, const File& socket,
               const Environment& environment);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Readable once it has ended.
  [[nodiscard]] int end_descriptor() const { return ended_.descriptor(); }

  /// Its exit status as a shell would give it; nullopt if it is still running after `limit`.
  std::optional<int> wait(Millis limit);

  /// As Ctrl-C would.
  void interrupt() const;

  /// The last few lines of its stderr, safe to print.
  [[nodiscard]] std::string complaint() const;

 private:
  File errors_;
  Flag ended_;
  Subprocess process_;
  std::atomic<int> status_ = 0;
  /// Last, so that it is joined before the process is reaped.
  std::jthread waiter_;
};

}  // namespace jobq::workers
