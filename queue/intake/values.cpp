#include "queue/intake/values.hpp"

#include <charconv>
#include <cmath>
#include <format>

#include "base/text.hpp"
#include "queue/intake/limits.hpp"

namespace jobq::intake {
namespace {

template <typename Number>
std::optional<Number> read_all(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  Number number{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && stop == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<double> read_number(std::string_view text) {
  return read_all<double>(text);
}

std::optional<std::int64_t> read_whole_number(std::string_view text) {
  if (const auto exact = read_all<std::int64_t>(text)) {
    return exact;
  }
  const std::optional<double> number = read_number(text);
  if (number && std::abs(*number) < 0x1p53 && *number == std::trunc(*number)) {
    return static_cast<std::int64_t>(*number);
  }
  return std::nullopt;
}

std::optional<bool> read_boolean(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") {
    return true;
  }
  if (word == "false" || word == "no" || word == "off" || word == "0") {
    return false;
  }
  return std::nullopt;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

void check_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw UsageError(quote(text) + " holds a zero byte, which no program can be given");
  }
  if (!is_utf8(text)) {
    throw UsageError(quote(text) + " is not UTF-8; convert it, for example with iconv");
  }
}

std::string checked_name(std::string text) {
  if (text.empty()) {
    throw UsageError("the value is empty; is a variable unset?");
  }
  if (text.size() > limits::name_bytes) {
    throw UsageError(
        std::format("{} is longer than the limit of {} bytes", quote(text), limits::name_bytes));
  }
  check_text(text);
  return text;
}

fs::path absolute_path(std::string_view text, const Origin& origin) {
  fs::path written = text;
  if (text == "~" || text.starts_with("~/")) {
    const std::string home = value_of(origin.environment, "HOME");
    written = home.empty() ? written : fs::path(home + std::string(text.substr(1)));
  }
  // Not lexically_normal: after a link, `..` does not undo the step before it.
  fs::path path;
  for (const fs::path& step : fs::path(origin.cwd) / written) {
    if (!step.empty() && step != ".") {
      path /= step;
    }
  }
  return path;
}

}  // namespace jobq::intake
