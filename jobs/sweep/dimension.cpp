#include "jobs/sweep/dimension.hpp"

#include <algorithm>
#include <cmath>
#include <format>

#include "base/text.hpp"
#include "jobs/sweep/numbers.hpp"

namespace jobq::sweep {
namespace {

/// The power of ten of the `nth` significant digit of a positive number.
int place_of_digit(double number, int nth) {
  return std::max(static_cast<int>(std::floor(std::log10(number))) + 1 - nth, -300);
}

/// By way of text, since 3 * 0.1 is not the double that prints as 0.3.
double rounded(double number, int place) {
  const double units = std::round(number / std::pow(10.0, place)) + 0.0;  // Never -0.
  return read_number(std::format("{:.0f}e{}", units, place)).value_or(number);
}

std::string_view without_leading_dots(std::string_view path) {
  while (path.starts_with("./") || path.starts_with("../") || path.starts_with("~/")) {
    path.remove_prefix(path.find('/') + 1);
  }
  return path.substr(0, path.find_last_not_of('/') + 1);
}

/// A registered job converts each parameter to the type that it declares.
bool converts_to(const JsonValue& choice, const JsonValue& value) {
  using Kind = JsonValue::Kind;
  if (value.is(Kind::number)) {
    return read_number(choice.text) == read_number(value.text);
  }
  if (value.is(Kind::boolean)) {
    const std::string word = lowercase(choice.text);
    return (word == "true" || word == "yes" || word == "on" || word == "1") ==
           (value.text == "true");
  }
  if (value.is(Kind::string)) {
    return value.text.starts_with('/') &&
           without_leading_dots(value.text)
               .ends_with(std::string("/").append(without_leading_dots(choice.text)));
  }
  try {
    return parse_json(choice.text).dump() == value.dump();
  } catch (const JsonError&) {
    return false;
  }
}

std::optional<double> index_of(const JsonValue& value, const std::vector<JsonValue>& choices) {
  auto found = std::ranges::find(choices, value.word(), &JsonValue::word);
  if (found != choices.end()) {
    return static_cast<double>(found - choices.begin());
  }
  // The longest, since the path /data/b/a may come from either of the choices `a` and `b/a`.
  for (auto choice = choices.begin(); choice != choices.end(); ++choice) {
    if (converts_to(*choice, value) &&
        (found == choices.end() || choice->text.size() > found->text.size())) {
      found = choice;
    }
  }
  return found == choices.end() ? std::nullopt
                                : std::optional(static_cast<double>(found - choices.begin()));
}

}  // namespace

double Dimension::at(double fraction) const {
  if (is_discrete()) {
    return std::min(low + std::floor(fraction * size()), high);
  }
  // A range has at least a thousand steps, and a logarithmic one three digits everywhere.
  const int place = place_of_digit(high - low, 4);
  if (kind == Kind::uniform) {
    return std::clamp(rounded(std::lerp(low, high, fraction), place), low, high);
  }
  const double exact = std::exp(std::lerp(std::log(low), std::log(high), fraction));
  return std::clamp(rounded(exact, std::min(place, place_of_digit(exact, 3))), low, high);
}

double Dimension::fraction_of(double coordinate) const {
  if (is_discrete()) {
    return (coordinate - low + 0.5) / size();
  }
  return kind == Kind::uniform ? (coordinate - low) / (high - low)
                               : std::log(coordinate / low) / std::log(high / low);
}

JsonValue Dimension::value_of(double coordinate) const {
  if (kind == Kind::choice) {
    return choices.at(static_cast<std::size_t>(coordinate));
  }
  return kind == Kind::integer
             ? JsonValue::number(std::to_string(static_cast<std::int64_t>(coordinate)))
             : json_float(coordinate);
}

std::optional<double> Dimension::coordinate_of(const JsonValue& value) const {
  if (kind == Kind::choice) {
    return index_of(value, choices);
  }
  const std::optional<double> number = read_number(value.text);
  return number && *number >= low && *number <= high ? number : std::nullopt;
}

}  // namespace jobq::sweep
