#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <optional>
#include <span>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jobq {
namespace {

struct Unit {
  /// Lower case, with a space on each side of every spelling.
  std::string_view spellings;
  double factor;
};

constexpr std::int64_t second = 1000;
constexpr std::int64_t minute = 60 * second;
constexpr std::int64_t hour = 60 * minute;
constexpr std::int64_t day = 24 * hour;
// Keeps every sum of a time and a duration far from overflow, even in nanoseconds.
constexpr std::int64_t longest_days = 3650;

constexpr auto time_units = std::to_array<Unit>({
    {" ms ", 1},
    {" s sec secs second seconds ", second},
    {" m min mins minute minutes ", minute},
    {" h hr hrs hour hours ", hour},
    {" d day days ", day},
});

constexpr auto size_units = std::to_array<Unit>({
    {" b ", 1},
    {" k kb ki kib ", 0x1p10},
    {" m mb mi mib ", 0x1p20},
    {" g gb gi gib ", 0x1p30},
    {" t tb ti tib ", 0x1p40},
});
constexpr double largest_size = 0x1p50;

/// Takes a number without sign or exponent off the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  const std::size_t length = std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  const char* const end = text.data() + length;
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (error != std::errc() || stop != end) {
    return std::nullopt;
  }
  text = trim(text.substr(length));
  return number;
}

std::optional<double> take_unit(std::string_view& text, std::span<const Unit> units) {
  const std::size_t length = std::min(text.find_first_of("0123456789. "), text.size());
  const std::string spelling = " " + lowercase(text.substr(0, length)) + " ";
  text = trim(text.substr(length));
  for (const Unit& unit : units) {
    if (unit.spellings.find(spelling) != std::string_view::npos) {
      return unit.factor;
    }
  }
  return std::nullopt;
}

std::optional<double> read_milliseconds(std::string_view text) {
  double total = 0;
  for (bool first = true; first || !text.empty(); first = false) {
    const std::optional<double> number = take_number(text);
    const std::optional<double> factor =
        first && text.empty() ? second : take_unit(text, time_units);
    if (!number || !factor) {
      return std::nullopt;
    }
    total += *number * *factor;
  }
  return total;
}

}  // namespace

Millis parse_duration(std::string_view text) {
  const std::optional<double> milliseconds = read_milliseconds(trim(text));
  if (!milliseconds) {
    throw UsageError(quote(text) + " is not a duration; write one like 90s, 5m, 1h30m or 2d");
  }
  if (*milliseconds > longest_days * day) {
    throw UsageError(std::format("{} is longer than the limit of {}d", quote(text), longest_days));
  }
  return Millis(std::llround(*milliseconds));
}

std::int64_t parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::optional<double> number = take_number(rest);
  const std::optional<double> factor = rest.empty() ? 1 : take_unit(rest, size_units);
  if (!number || !factor || !rest.empty()) {
    throw UsageError(quote(text) + " is not a size; write one like 512M or 8G");
  }
  if (*number * *factor > largest_size) {
    throw UsageError(quote(text) + " is larger than the limit of 1024T");
  }
  return std::llround(*number * *factor);
}

std::string format_duration(Millis duration) {
  const std::int64_t milliseconds = std::max<std::int64_t>(duration.count(), 0);
  const auto rounded = [&](std::int64_t unit) { return (milliseconds + unit / 2) / unit; };
  if (milliseconds < second) {
    return milliseconds == 0 ? "0s" : std::format("{}ms", milliseconds);
  }
  if (const std::int64_t tenths = rounded(second / 10); tenths < 100) {
    return std::format("{}s", static_cast<double>(tenths) / 10);
  }
  const std::int64_t seconds = rounded(second);
  if (seconds < 60) {
    return std::format("{}s", seconds);
  }
  const auto two_units = [](std::int64_t count, int per_large, char large, char small) {
    return count % per_large == 0
               ? std::format("{}{}", count / per_large, large)
               : std::format("{}{}{:02}{}", count / per_large, large, count % per_large, small);
  };
  if (seconds < 60 * 60) {
    return two_units(seconds, 60, 'm', 's');
  }
  if (const std::int64_t minutes = rounded(minute); minutes < 24 * 60) {
    return two_units(minutes, 60, 'h', 'm');
  }
  return two_units(rounded(hour), 24, 'd', 'h');
}

std::string format_size(std::int64_t bytes) {
  constexpr std::string_view letters = "BKMGT";
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; std::round(amount) >= 1024 && unit + 1 < letters.size(); ++unit) {
    amount /= 1024;
  }
  const double shown = amount < 10 ? std::round(amount * 10) / 10 : std::round(amount);
  return std::format("{}{}", shown, letters[unit]);
}

}  // namespace jobq
