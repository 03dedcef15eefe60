#include "jobs/sweep/space.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <set>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "jobs/sweep/numbers.hpp"

namespace jobq::sweep {
namespace {

constexpr std::size_t most_dimensions = 100;
constexpr std::size_t most_choices = 1000;
/// Leaves room for the differences and ratios of bounds.
constexpr double largest_bound = 1e100;
constexpr std::string_view examples = "log(1e-4,1), uniform(0,0.5), int(1,4) or choice(adam,sgd)";

std::string hint_for_kind(std::string_view typed) {
  // Other tools' names, and ours.
  static constexpr auto synonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"log", "log"},
      {"loguniform", "log"},
      {"log_uniform", "log"},
      {"uniform", "uniform"},
      {"float", "uniform"},
      {"interval", "uniform"},
      {"int", "int"},
      {"integer", "int"},
      {"randint", "int"},
      {"range", "int"},
      {"choice", "choice"},
      {"categorical", "choice"},
  });
  std::vector<std::string> names;
  names.reserve(synonyms.size());
  for (const auto& synonym : synonyms) {
    names.emplace_back(synonym.first);
  }
  const std::optional<std::string> nearest = nearest_name(typed, names);
  for (const auto& [name, kind] : synonyms) {
    if (name == nearest) {
      return std::format("did you mean '{}'?", kind);
    }
  }
  return std::format("write one like {}", examples);
}

/// Where the first argument of `list` ends: at a comma outside quotes and brackets, or at the end.
std::size_t end_of_argument(std::string_view list) {
  const std::size_t start = std::min(list.find_first_not_of(" \t\r\n"), list.size());
  std::size_t at = start;
  if (list.substr(start).starts_with('\'') || list.substr(start).starts_with('"')) {
    at = list.find(list[start], start + 1);
    if (at == std::string_view::npos) {
      throw UsageError("a quote is never closed; close it");
    }
  }
  int depth = 0;
  for (; at < list.size() && depth >= 0 && (depth > 0 || list[at] != ','); ++at) {
    depth += std::string_view("([{").find(list[at]) == std::string_view::npos ? 0 : 1;
    depth -= std::string_view(")]}").find(list[at]) == std::string_view::npos ? 0 : 1;
  }
  if (depth != 0) {
    throw UsageError("the brackets do not match; put a value that has a lone one in quotes");
  }
  return at;
}

JsonValue read_argument(std::string_view text) {
  if (text.empty()) {
    throw UsageError(std::format("a value is missing; write one like {}", examples));
  }
  const bool is_quoted = (text.front() == '\'' || text.front() == '"') && text.back() == text[0];
  return is_quoted ? JsonValue::string(std::string(text.substr(1, text.size() - 2)))
                   : JsonValue::infer(std::string(text));
}

std::vector<JsonValue> read_arguments(std::string_view list) {
  std::vector<JsonValue> arguments;
  while (arguments.size() <= most_choices) {
    const std::size_t end = end_of_argument(list);
    arguments.push_back(read_argument(trim(list.substr(0, end))));
    if (end == list.size()) {
      break;
    }
    list.remove_prefix(end + 1);
  }
  return arguments;
}

Dimension choice_among(std::vector<JsonValue> choices) {
  if (choices.empty()) {
    throw UsageError("there is nothing to choose from; give at least one value");
  }
  if (choices.size() > most_choices) {
    throw UsageError(
        std::format("there are more choices than the limit of {}; use a range such as int(1,5000)",
                    most_choices));
  }
  std::set<std::string> words;
  std::set<double> numbers;
  for (const JsonValue& choice : choices) {
    const std::optional<double> number =
        choice.is(JsonValue::Kind::number) ? read_number(choice.text) : std::nullopt;
    if (!words.insert(choice.word()).second ||
        (number && std::abs(*number) < 1e15 && !numbers.insert(*number).second)) {
      throw UsageError(quote(choice.word()) + " repeats an earlier choice; give each once");
    }
  }
  const auto last = static_cast<double>(choices.size() - 1);
  return {.kind = Dimension::Kind::choice, .high = last, .choices = std::move(choices)};
}

double read_bound(Dimension::Kind kind, const std::string& text) {
  const std::optional<double> bound = read_number(text);
  if (!bound || std::isnan(*bound) || std::abs(*bound) > largest_bound) {
    throw UsageError(quote(text) + " is not a number from -1e100 to 1e100; write one like 0.5");
  }
  if (kind == Dimension::Kind::integer && !read_whole_number(text)) {
    throw UsageError(quote(text) + " is not a whole number up to 1e15; use uniform for others");
  }
  if (kind == Dimension::Kind::log && *bound < 1 / largest_bound) {
    throw UsageError(
        "the bounds of log must be above 0; start at a small number such as 1e-6, or use uniform");
  }
  return *bound;
}

Dimension range_between(Dimension::Kind kind, const std::vector<JsonValue>& bounds) {
  if (bounds.size() != 2) {
    throw UsageError("a range takes two bounds; give both, or list the values in choice(...)");
  }
  const double low = read_bound(kind, bounds[0].text);
  const double high = read_bound(kind, bounds[1].text);
  if (low > high) {
    throw UsageError("the first bound is above the second; swap them");
  }
  if (low == high && kind != Dimension::Kind::integer) {
    throw UsageError(
        std::format("the bounds are equal; for one value write choice({})", bounds[0].text));
  }
  return {.kind = kind, .low = low, .high = high};
}

Dimension read_dimension(const JsonValue& value) {
  if (value.is(JsonValue::Kind::array)) {
    return choice_among(value.items);
  }
  const std::string_view text = trim(value.text);
  const std::size_t opening = text.find('(');
  if (opening == std::string_view::npos || !text.ends_with(')')) {
    throw UsageError(std::format("this is not a range or a choice; write one like {}", examples));
  }
  const std::string_view kind = trim(text.substr(0, opening));
  const std::vector<JsonValue> arguments =
      read_arguments(text.substr(opening + 1, text.size() - opening - 2));
  if (kind == "choice") {
    if (arguments.size() == 1 && trim(text.substr(opening + 1)).starts_with('[')) {
      throw UsageError("the list would be one choice; leave out its square brackets");
    }
    return choice_among(arguments);
  }
  if (kind == "uniform") {
    return range_between(Dimension::Kind::uniform, arguments);
  }
  if (kind == "log") {
    return range_between(Dimension::Kind::log, arguments);
  }
  if (kind == "int") {
    return range_between(Dimension::Kind::integer, arguments);
  }
  throw UsageError(quote(kind) + " is not a kind of range; " + hint_for_kind(kind));
}

}  // namespace

Space read_space(const JsonValue& object) {
  if (!object.is(JsonValue::Kind::object) || object.items.empty()) {
    throw UsageError("the space has no parameters; give one as in --space 'lr=log(1e-4,1)'");
  }
  if (object.items.size() > most_dimensions) {
    throw UsageError(std::format("the space has more parameters than the limit of {}; search fewer",
                                 most_dimensions));
  }
  Space space;
  for (const JsonValue& member : object.items) {
    try {
      space.push_back(read_dimension(member));
    } catch (const UsageError& error) {
      throw UsageError(std::format("in the space {}: {}", quote(member.key + "=" + member.word()),
                                   error.what()));
    }
    space.back().name = member.key;
  }
  return space;
}

double count_points(const Space& space) {
  double points = 1;
  for (const Dimension& dimension : space) {
    points *= dimension.is_discrete() ? dimension.size() : std::numeric_limits<double>::infinity();
  }
  return points;
}

JsonValue params_at(const Space& space, const Point& point) {
  JsonValue params = JsonValue::object();
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    params.set(space[axis].name, space[axis].value_of(point[axis]));
  }
  return params;
}

}  // namespace jobq::sweep
