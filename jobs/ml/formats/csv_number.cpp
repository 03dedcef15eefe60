#include "jobs/ml/formats/csv_number.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <string>

#include "base/text.hpp"

namespace jobq::ml {
namespace {

bool consume(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

std::string_view consume_digits(std::string_view& text) {
  const std::string_view digits(
      text.begin(), std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }));
  text.remove_prefix(digits.size());
  return digits;
}

bool consume_group_mark(std::string_view& text, std::string_view usual) {
  return consume(text, usual) || consume(text, " ") || consume(text, "'") ||
         consume(text, "\u2019") || consume(text, "\u00A0") || consume(text, "\u202F");
}

std::optional<float> read_with(std::string_view text, std::string_view decimal_mark,
                               std::string_view group_mark) {
  const bool negative = !consume(text, "+") && (consume(text, "-") || consume(text, "\u2212"));
  std::string plain(consume_digits(text));
  const bool may_be_grouped = !plain.empty() && plain.size() <= 3 && plain[0] != '0';
  bool grouped = false;
  while (may_be_grouped && consume_group_mark(text, group_mark)) {
    const std::string_view group = consume_digits(text);
    if (group.size() != 3) {
      return std::nullopt;
    }
    plain += group;
    grouped = true;
  }
  if (consume(text, decimal_mark)) {
    plain += '.';
    plain += consume_digits(text);
  }
  const bool has_exponent = !grouped && (text.starts_with('e') || text.starts_with('E'));
  if (!text.empty() && !has_exponent) {
    return std::nullopt;
  }
  plain += text;

  double value = 0;
  const char* end = plain.data() + plain.size();
  const auto parsed = std::from_chars(plain.data(), end, value);
  if (parsed.ec != std::errc{} || parsed.ptr != end || value > std::numeric_limits<float>::max()) {
    return std::nullopt;
  }
  return static_cast<float>(negative ? -value : value);
}

}  // namespace

NumberReadings read_number(std::string_view cell) {
  const NumberReadings readings{.with_point = read_with(cell, ".", ","),
                                .with_comma = read_with(cell, ",", ".")};
  if (readings.any()) {
    return readings;
  }
  const std::string word = lowercase(cell);
  if (word != "true" && word != "false") {
    return {};
  }
  const float value = word == "true" ? 1 : 0;
  return {.with_point = value, .with_comma = value};
}

}  // namespace jobq::ml
