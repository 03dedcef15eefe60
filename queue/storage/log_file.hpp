#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "base/file.hpp"

// A log keeps its start in the file that Storage::log names. Once that holds half the size limit,
// output goes on in files named `<log>.<offset of their first byte>`, of which the newest two stay.

namespace jobq::storage {

class LogWriter {
 public:
  /// No file is made until there is something to write.
  LogWriter(fs::path log, std::int64_t limit) : log_(std::move(log)), limit_(limit) {}

  /// Before the first write: goes on from the end of a log that is still in its first file.
  void resume();

  /// Throws std::system_error if the disk refuses; later calls try again.
  void write(std::string_view bytes);
  void sync() const;

 private:
  void start_part();

  fs::path log_;
  std::int64_t limit_;
  File part_;
  std::int64_t part_end_ = 0;
  std::int64_t written_ = 0;
  std::deque<fs::path> later_parts_;
};

/// Reads a log from its start, and may follow it while it grows.
class LogReader {
 public:
  struct Chunk {
    /// How many bytes the size limit dropped just before these.
    std::int64_t dropped = 0;
    /// Empty when there is no more for now, or no log yet.
    std::string bytes;
  };

  explicit LogReader(fs::path log) : log_(std::move(log)) {}

  Chunk read();

 private:
  [[nodiscard]] std::string read_part() const;

  fs::path log_;
  File part_;
  std::int64_t part_start_ = -1;
  std::int64_t position_ = 0;
};

}  // namespace jobq::storage
