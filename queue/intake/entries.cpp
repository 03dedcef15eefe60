#include "queue/intake/entries.hpp"

#include <format>

#include "base/text.hpp"
#include "queue/intake/limits.hpp"

namespace jobq::intake {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::size_t count_line_ends(std::string_view text) {
  if (text.find('\n') == std::string_view::npos && text.find('\r') == std::string_view::npos) {
    return 0;
  }
  std::size_t count = 0;
  char previous = 0;
  for (const char letter : text) {
    count += letter == '\r' || (letter == '\n' && previous != '\r') ? 1 : 0;
    previous = letter;
  }
  return count;
}

/// The length of the object that `text` starts with, going by its brackets alone; npos if it is
/// never closed. The parser judges the rest.
std::size_t object_length(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string) {
      at += letter == '\\' ? 1 : 0;
      in_string = letter != '"';
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == '{') {
      ++depth;
    } else if (letter == '}' && --depth == 0) {
      return at + 1;
    }
  }
  return std::string_view::npos;
}

class EntryReader {
 public:
  explicit EntryReader(std::string_view text) : rest_(text) {}

  void read(const std::function<void(const JsonValue&, const Position&)>& visit) {
    const auto read_entry = [&] {
      const JsonValue entry = take_object();
      visit(entry, position_);
    };
    for (skip_space(); !rest_.empty(); skip_space()) {
      if (!take('[')) {
        read_entry();
        take(',');
        continue;
      }
      while (!take(']')) {
        read_entry();
        if (!take(',') && !rest_.starts_with(']')) {
          refuse_next("',' or ']' after the entry");
        }
      }
    }
  }

 private:
  void advance(std::size_t bytes) {
    line_ += count_line_ends(rest_.substr(0, bytes));
    rest_.remove_prefix(std::min(bytes, rest_.size()));
  }

  // A mark may be anywhere between entries, since files are joined with cat.
  void skip_space() {
    advance(rest_.find_first_not_of(" \t\r\n"));
    while (rest_.starts_with(byte_order_mark)) {
      advance(rest_.find_first_not_of(" \t\r\n", byte_order_mark.size()));
    }
  }

  bool take(char letter) {
    skip_space();
    const bool found = rest_.starts_with(letter);
    advance(found ? 1 : 0);
    return found;
  }

  [[noreturn]] void refuse_next(std::string_view expected) const {
    const std::string_view next = rest_.substr(0, 40);
    throw UsageError(
        std::format("line {}: expected {}, but {}", line_, expected,
                    rest_.empty() ? "the text ends; is it cut short?"
                                  : "found " + quote(next.substr(0, next.find_first_of("\r\n")))));
  }

  JsonValue take_object() {
    if (!rest_.starts_with('{')) {
      refuse_next(R"(a task as a JSON object, such as {"command": ["echo", "hello"]})");
    }
    position_ = {line_, position_.entry + 1, line_ == position_.line};
    const std::string_view most = rest_.substr(0, limits::entry_bytes);
    const std::string_view object = most.substr(0, object_length(most));
    try {
      JsonValue entry = parse_json(object, deepest_json, most_json_values);
      advance(object.size());
      return entry;
    } catch (const JsonError& error) {
      if (error.offset() > limits::entry_bytes) {
        throw UsageError(position_.prefix() + "the entry is longer than the limit of 16M");
      }
      throw UsageError(position_.prefix() + error.what() + place_of(error, object));
    }
  }

  [[nodiscard]] std::string place_of(const JsonError& error, std::string_view object) const {
    if (error.offset() == 0 || error.offset() > object.size()) {
      return "";
    }
    const std::size_t lines = count_line_ends(object.substr(0, error.offset() - 1));
    return lines == 0 ? std::format(" (at byte {} of the entry)", error.offset())
                      : std::format(" (noticed on line {})", line_ + lines);
  }

  std::string_view rest_;
  std::size_t line_ = 1;
  Position position_;
};

}  // namespace

std::string Position::prefix() const {
  if (line == 0) {
    return entry == 0 ? "" : std::format("entry {}: ", entry);
  }
  return shares_line ? std::format("line {}, entry {}: ", line, entry)
                     : std::format("line {}: ", line);
}

void for_each_entry(std::string_view text,
                    const std::function<void(const JsonValue&, const Position&)>& visit) {
  EntryReader(text).read(visit);
}

}  // namespace jobq::intake
