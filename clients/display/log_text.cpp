#include "clients/display/log_text.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "queue/storage/log_parts.hpp"

namespace jobq::display {
namespace {

constexpr std::size_t widest_line = 2000;
constexpr std::size_t tab_width = 8;
/// No more of one line is made into text.
constexpr std::int64_t most_read = 16 << 10;
/// A line is broken here, so that the search for its other end is bounded. A progress bar fills it
/// in some hours.
constexpr std::int64_t longest_line = 16 << 20;
constexpr std::int64_t first_step = 1 << 10;
constexpr std::int64_t largest_step = 64 << 10;

/// The length of the ECMA-48 sequence that starts at an ESC; 0 if it is unfinished or malformed.
std::size_t sequence_length(std::string_view text) {
  if (text.size() < 2) {
    return 0;
  }
  if (std::string_view("]PX^_").find(text[1]) != std::string_view::npos) {
    const std::size_t stop = text.find_first_of("\a\x1b", 2);
    if (stop == std::string_view::npos) {
      return 0;
    }
    return text[stop] == '\a' ? stop + 1 : stop + (text.substr(stop).starts_with("\x1b\\") ? 2 : 0);
  }
  const bool has_parameters = text[1] == '[';
  const char least_final = has_parameters ? '@' : '0';
  std::size_t at = has_parameters ? 2 : 1;
  while (at < text.size() && text[at] >= ' ' && text[at] < least_final) {
    ++at;
  }
  return at < text.size() && text[at] >= least_final && text[at] <= '~' ? at + 1 : 0;
}

std::string what_is_left_standing(std::string_view bytes) {
  std::string line;
  bool has_returned = false;
  while (!bytes.empty()) {
    const char byte = bytes.front();
    const std::size_t sequence = byte == '\x1b' ? sequence_length(bytes) : 0;
    bytes.remove_prefix(std::max<std::size_t>(sequence, 1));
    if (byte == '\r') {
      has_returned = true;
    } else if (byte == '\b') {
      line.resize(without_last_character(line).size());
    } else if (byte != '\n' && sequence == 0) {
      if (std::exchange(has_returned, false)) {
        line.clear();
      }
      line += byte;
    }
  }
  return line;
}

/// A log's parts as they were when it was opened.
class OpenLog {
 public:
  explicit OpenLog(const fs::path& log) {
    for (const std::int64_t begin : storage::log_parts(log)) {
      File file = File::open_if_exists(storage::log_part_path(log, begin), O_RDONLY);
      if (const std::int64_t size = file ? file.size() : 0; size > 0) {
        parts_.push_back({.begin = begin, .end = begin + size, .file = std::move(file)});
      }
    }
  }

  [[nodiscard]] std::int64_t size() const { return parts_.empty() ? 0 : parts_.back().end; }

  [[nodiscard]] LogLine line_before(std::int64_t end) const {
    const Stretch stretch = stretch_at(end - 1);
    if (stretch.is_dropped) {
      return note_of(stretch);
    }
    const std::int64_t floor = std::max(stretch.begin, end - longest_line);
    std::int64_t step = first_step;
    for (std::int64_t to = end - 1; to > floor; step = std::min(2 * step, largest_step)) {
      const std::int64_t from = std::max(floor, to - step);
      const std::string bytes = read(from, to);
      if (const void* found = ::memrchr(bytes.data(), '\n', bytes.size())) {
        return line(from + (static_cast<const char*>(found) - bytes.data()) + 1, end);
      }
      to = from;
    }
    return line(floor, end);
  }

  [[nodiscard]] LogLine line_from(std::int64_t begin) const {
    const Stretch stretch = stretch_at(begin);
    if (stretch.is_dropped) {
      return note_of(stretch);
    }
    const std::int64_t ceiling = std::min(stretch.end, begin + longest_line);
    std::int64_t step = first_step;
    for (std::int64_t from = begin; from < ceiling; step = std::min(2 * step, largest_step)) {
      const std::int64_t to = std::min(ceiling, from + step);
      if (const std::size_t found = read(from, to).find('\n'); found != std::string::npos) {
        return line(begin, from + static_cast<std::int64_t>(found) + 1);
      }
      from = to;
    }
    return line(begin, ceiling);
  }

 private:
  struct Part {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    File file;
  };

  /// Parts that follow each other, or the gap between two that do not.
  struct Stretch {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    bool is_dropped = false;
  };

  static LogLine note_of(const Stretch& gap) {
    return {.begin = gap.begin,
            .end = gap.end,
            .text = "[the log's size limit dropped " + format_size(gap.end - gap.begin) + " here]"};
  }

  [[nodiscard]] Stretch stretch_at(std::int64_t offset) const {
    Stretch kept;
    for (const Part& part : parts_) {
      if (part.begin > kept.end) {
        if (offset < kept.end) {
          break;
        }
        if (offset < part.begin) {
          return {.begin = kept.end, .end = part.begin, .is_dropped = true};
        }
        kept.begin = part.begin;
      }
      kept.end = part.end;
    }
    return kept;
  }

  [[nodiscard]] std::string read(std::int64_t begin, std::int64_t end) const {
    std::string bytes;
    for (const Part& part : parts_) {
      const std::int64_t from = std::max(begin, part.begin);
      if (const std::int64_t length = std::min(end, part.end) - from; length > 0) {
        bytes += part.file.read_at(from - part.begin, static_cast<std::size_t>(length));
      }
    }
    return bytes;
  }

  /// Of a long line, the end matters if it is a progress bar, and else the start.
  [[nodiscard]] LogLine line(std::int64_t begin, std::int64_t end) const {
    std::string bytes = read(std::max(begin, end - most_read), end);
    if (end - begin > most_read && trim(bytes).find('\r') == std::string_view::npos) {
      bytes = read(begin, begin + most_read) + "…";
    }
    return {.begin = begin, .end = end, .text = plain_line(bytes)};
  }

  std::vector<Part> parts_;
};

}  // namespace

std::string plain_line(std::string_view bytes) {
  std::string shown;
  std::size_t padding = 0;
  for (const std::string& field : split(what_is_left_standing(bytes), '\t')) {
    const std::string text = printable(field);
    shown.append(padding, ' ').append(text);
    padding = tab_width - display_width(text) % tab_width;
  }
  return shortened(shown, widest_line);
}

std::vector<LogLine> log_lines_before(const fs::path& log, std::int64_t end, std::size_t count) {
  const OpenLog open(log);
  std::vector<LogLine> lines;
  for (end = std::min(end, open.size()); end > 0 && lines.size() < count;) {
    end = lines.emplace_back(open.line_before(end)).begin;
  }
  std::ranges::reverse(lines);
  return lines;
}

std::vector<LogLine> log_lines_from(const fs::path& log, std::int64_t begin, std::size_t count) {
  const OpenLog open(log);
  std::vector<LogLine> lines;
  for (begin = std::max<std::int64_t>(begin, 0); begin < open.size() && lines.size() < count;) {
    begin = lines.emplace_back(open.line_from(begin)).end;
  }
  return lines;
}

std::string describe_missing(const storage::Storage& storage) {
  return "the queue's storage is missing from '" + storage.folder().string() + "'; is it mounted?";
}

}  // namespace jobq::display
