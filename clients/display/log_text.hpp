#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "queue/storage/storage.hpp"

// A piece of a log for people to read. Its cost does not grow with the log.

namespace jobq::display {

/// What a terminal would leave standing of one line, as printable text of at most 2000 columns:
/// without escape sequences, and with only the last state of a progress bar.
std::string plain_line(std::string_view bytes);

struct LogLine {
  /// Its bytes in the log, with its line break. The last line grows until it has one.
  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// From `plain_line`, or a note of what the log's size limit dropped here.
  std::string text;

  bool operator==(const LogLine&) const = default;
};

inline constexpr std::int64_t end_of_log = std::numeric_limits<std::int64_t>::max();

/// The last `count` lines before offset `end`, in order. A log that does not exist has none.
std::vector<LogLine> log_lines_before(const fs::path& log, std::int64_t end, std::size_t count);

/// The first `count` lines from offset `begin` on.
std::vector<LogLine> log_lines_from(const fs::path& log, std::int64_t begin, std::size_t count);

/// Why no log can be read, if the storage is not present.
std::string describe_missing(const storage::Storage& storage);

}  // namespace jobq::display
