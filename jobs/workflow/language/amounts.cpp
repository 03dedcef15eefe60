#include "jobs/workflow/language/amounts.hpp"

#include <cmath>
#include <map>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"
#include "jobs/workflow/language/expression.hpp"

namespace jobq::workflow {
namespace {

using Units = std::map<std::string_view, double>;

const Units sizes = {{"m", 1e-3},    {"k", 1e3},     {"M", 1e6},     {"G", 1e9},    {"T", 1e12},
                     {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}};
const Units times = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};

/// A bare number, or the sum of numbers that each have a unit. Negative if it is neither.
double read_with_units(std::string_view text, const Units& units) {
  if (const std::optional<double> bare = read_number(text); bare || text.empty()) {
    return bare.value_or(-1);
  }
  constexpr std::string_view digits = "0123456789.";
  double sum = 0;
  while (!text.empty()) {
    const std::string_view number = text.substr(0, text.find_first_not_of(digits));
    text.remove_prefix(number.size());
    const auto unit = units.find(text.substr(0, text.find_first_of(digits)));
    if (unit == units.end() || !read_number(number)) {
      return -1;
    }
    text.remove_prefix(unit->first.size());
    sum += *read_number(number) * unit->second;
  }
  return sum;
}

[[noreturn]] void refuse(const Node& field, const std::string& text, const std::string& wanted) {
  throw Error(quote(field.key) + " is " + quote(text) + ", but must be " + wanted, field.line);
}

std::optional<double> amount(const Node& field, const Scope& scope, const Units& units, double most,
                             const std::string& wanted) {
  if (!field) {
    return std::nullopt;
  }
  const std::string text = scope.fill(field);
  const double value = read_with_units(trim(text), units);
  if (value < 0 || value > most) {
    refuse(field, text, wanted);
  }
  return value;
}

}  // namespace

std::optional<std::int64_t> whole_number(const Node& field, const Scope& scope, std::int64_t least,
                                         std::int64_t most) {
  if (!field) {
    return std::nullopt;
  }
  const std::string text = scope.fill(field);
  const std::optional<double> value = read_number(trim(text));
  if (!value || *value != std::trunc(*value) || *value < static_cast<double>(least) ||
      *value > static_cast<double>(most)) {
    refuse(field, text,
           "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return static_cast<std::int64_t>(*value);
}

std::optional<double> quantity(const Node& field, const Scope& scope) {
  return amount(field, scope, sizes, 0x1p48, "an amount such as 2, 500m or 4Gi");
}

std::optional<double> seconds(const Node& field, const Scope& scope) {
  return amount(field, scope, times, 3650.0 * 24 * 3600, "a duration such as 90, 30s or 1h30m");
}

}  // namespace jobq::workflow
