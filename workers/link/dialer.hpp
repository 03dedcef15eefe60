#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/flag.hpp"

namespace jobq::workers {

/// A byte stream to a `jq serve`.
struct Duplex {
  File in;
  File out;
};

/// Where a pipe gets a new line, one at a time. For one thread.
class Dialer {
 public:
  virtual ~Dialer() = default;

  /// Blocks. Throws std::runtime_error if there is none, or once `cancelled` is raised.
  virtual Duplex dial(const Flag& cancelled) = 0;

  /// Lets go of what carried the last line. Returns what that had to say about its end.
  virtual std::string hang_up() = 0;

  /// Readable when a newer line is waiting, and the present one should be dropped; or -1.
  [[nodiscard]] virtual int newer_line() const { return -1; }
};

/// Runs `command` for each line.
std::unique_ptr<Dialer> command_dialer(std::vector<std::string> command);

}  // namespace jobq::workers
