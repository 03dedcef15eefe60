#include "jobs/sweep/json_cursor.hpp"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

namespace jobq::sweep {
namespace {

bool is_separator(char letter) {
  return letter == ',' || letter == ':' || static_cast<unsigned char>(letter) <= ' ';
}

bool is_opener(char letter) {
  return letter == '[' || letter == '{';
}

bool is_closer(char letter) {
  return letter == ']' || letter == '}';
}

}  // namespace

void JsonCursor::enter() {
  is_in_scalar_ = !is_opener(peek());
  if (is_in_scalar_) {
    take();
  } else {
    rest_.remove_prefix(1);
  }
}

bool JsonCursor::has_more() {
  if (std::exchange(is_in_scalar_, false)) {
    return false;
  }
  const bool is_at_end = is_closer(peek());
  rest_.remove_prefix(is_at_end ? 1 : 0);
  return !is_at_end;
}

std::string_view JsonCursor::take_key() {
  const std::string_view quoted = take();
  return quoted.substr(1, quoted.size() - 2);
}

std::string_view JsonCursor::take() {
  char letter = peek();
  const std::string_view start = rest_;
  for (int depth = 0;; letter = peek()) {
    if (letter == '"') {
      pass_string();
    } else if (is_opener(letter) || is_closer(letter)) {
      depth += is_opener(letter) ? 1 : -1;
      rest_.remove_prefix(1);
    } else {
      rest_ = {std::ranges::find_if(rest_, [](char c) { return is_separator(c) || is_closer(c); }),
               rest_.end()};
    }
    if (depth <= 0) {
      return start.substr(0, start.size() - rest_.size());
    }
  }
}

JsonValue JsonCursor::take_value() {
  const std::string_view text = take();
  if (text == "null") {
    return {};
  }
  if (text.front() == '-' || (text.front() >= '0' && text.front() <= '9')) {
    return JsonValue::number(std::string(text));
  }
  if (text.front() == '"' && text.find('\\') == std::string_view::npos) {
    return JsonValue::string(std::string(text.substr(1, text.size() - 2)));
  }
  return parse_json(text);
}

char JsonCursor::peek() {
  rest_ = {std::ranges::find_if_not(rest_, [](char c) { return is_separator(c); }), rest_.end()};
  if (rest_.empty()) {
    throw UserError("the file of its inputs is cut short; retry the task");
  }
  return rest_.front();
}

void JsonCursor::pass_string() {
  std::size_t at = 1;
  while (at < rest_.size() && rest_[at] != '"') {
    at += rest_[at] == '\\' ? 2 : 1;
  }
  rest_.remove_prefix(std::min(at + 1, rest_.size()));
}

}  // namespace jobq::sweep
