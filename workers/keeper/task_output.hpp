#pragma once

#include <cstdint>
#include <string>

#include "queue/storage/log_file.hpp"

namespace jobq::workers {

/// Carries a task's stdout and stderr to its one log, and remembers the end of stderr.
///
/// They are pipes and not the file itself, so that the log's size can be limited, a full disk does
/// not fail the task's writes, and `> /dev/stderr` cannot truncate the log.
class TaskOutput {
 public:
  struct Pipe {
    File read_end;
    File write_end;
  };

  explicit TaskOutput(storage::LogWriter log);

  Pipe out;
  Pipe errors;

  /// Moves one chunk without blocking; false if there was none. Closes `read_end` at the end.
  bool pump(Pipe& pipe);

  /// Words of jobq's own, which do not count as the task's.
  void add_note(std::string_view text);

  /// Takes what is left in the pipes, and syncs the log.
  void finish();

  [[nodiscard]] const std::string& stderr_end() const { return stderr_end_; }
  [[nodiscard]] std::int64_t bytes_carried() const { return bytes_carried_; }

 private:
  storage::LogWriter log_;
  std::string stderr_end_;
  std::int64_t bytes_carried_ = 0;
};

}  // namespace jobq::workers
