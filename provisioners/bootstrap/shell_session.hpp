#pragma once

#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "workers/link/child_process.hpp"

namespace jobq::provisioners {

/// The machine could not be reached, or a script failed there. The message is safe to print.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The same, and the user has to mend something first.
class HopelessError : public MachineError {
 public:
  using MachineError::MachineError;
};

/// One of the descriptors that a wait was told to heed has become readable.
class Interrupted : public std::exception {};

/// A `sh` on a machine, which reads scripts from its stdin. So the login shell sees two plain
/// words, whatever its syntax, and one connection serves for several steps.
///
/// A call waits for as long as bytes move, and throws MachineError after a minute in which none do:
/// a slow script prints blank lines. The first script that fails ends the session.
class ShellSession {
 public:
  /// Starts to connect. `shell` is Access::shell, and `prelude` defines what scripts may call.
  ShellSession(std::vector<std::string> shell, const Environment& environment, std::string prelude,
               std::vector<int> interrupts);

  /// Returns the last of its lines, from stdout and stderr, that are not blank. If it fails they
  /// become the error, which is a HopelessError for the status 78.
  std::vector<std::string> run(std::string_view script);

  /// `run` in three steps, for a script that reads its stdin.
  void begin(std::string_view script);
  void send(std::string_view bytes);
  std::vector<std::string> finish();

  /// Starts the last script, and gives up the socket that is its stdin and stdout.
  File hand_over(std::string_view script);

  workers::ChildProcess& process() { return process_; }

 private:
  void start(const std::string& commands);
  /// Reads what has come. True if `events` allow more, false if the other end has closed.
  bool wait(short events, std::size_t most_to_read);
  [[noreturn]] void throw_cut();

  SocketPair sockets_;
  workers::ChildProcess process_;
  std::string prelude_;
  std::vector<int> interrupts_;
  /// Marks where a script's output begins and ends, among banners and the like.
  std::string mark_ = "jobq-" + random_name();
  std::string received_;
};

}  // namespace jobq::provisioners
