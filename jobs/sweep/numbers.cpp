#include "jobs/sweep/numbers.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace jobq::sweep {

std::optional<double> read_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> read_whole_number(std::string_view text) {
  const std::optional<double> value = read_number(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) > 1e15) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(*value);
}

JsonValue json_float(double value) {
  std::array<char, 32> buffer{};
  std::string literal(
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::general).ptr);
  return JsonValue::number(literal.find_first_of(".e") == std::string::npos ? literal + ".0"
                                                                            : literal);
}

}  // namespace jobq::sweep
