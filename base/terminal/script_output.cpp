#include "base/terminal/script_output.hpp"

#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"

namespace jobq {
namespace {

// What `dump` leaves raw, `printable` spells as \uXXXX, which is still the same JSON.
std::string harmless(const JsonValue& value) {
  return printable(value.dump());
}

}  // namespace

void print_json(const JsonValue& value) {
  print(harmless(value) + '\n');
}

void JsonArrayPrinter::add(const JsonValue& element) {
  pending_.append(std::exchange(empty_, false) ? "\n" : ",\n").append(harmless(element));
  if (pending_.size() > 64 * 1024) {
    print(std::exchange(pending_, {}));
  }
}

void JsonArrayPrinter::finish() {
  print(pending_ + (empty_ ? "]\n" : "\n]\n"));
}

void print_value(std::string_view text) {
  print((is_terminal(Stream::out) ? printable_lines(text) : std::string(text)) + '\n');
}

void print_ids(const std::vector<std::int64_t>& ids) {
  std::string lines;
  for (const std::int64_t id : ids) {
    lines += std::to_string(id) + '\n';
  }
  print(lines);
}

}  // namespace jobq
