#include "queue/intake/grid.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "queue/intake/values.hpp"

namespace jobq::intake {
namespace {

std::vector<JsonValue> split_values(std::string_view list) {
  std::vector<JsonValue> values;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    const char letter = at < list.size() ? list[at] : ',';
    if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      depth = std::max(depth - 1, 0);
    } else if (letter == ',' && depth == 0) {
      const std::string_view value = trim(list.substr(start, at - start));
      if (value.empty()) {
        throw UsageError(quote(list) + " has an empty value; write values as in lr=0.1,0.01");
      }
      check_grid_size(values.size() + 1);
      values.push_back(JsonValue::infer(std::string(value)));
      start = at + 1;
    }
  }
  if (depth > 0) {
    throw UsageError(quote(list) + " has a bracket that is never closed");
  }
  return values;
}

}  // namespace

void check_grid_size(std::size_t values) {
  if (values > most_json_values) {
    throw UsageError("the grid has more values than the limit of " +
                     std::to_string(most_json_values) + "; add the tasks in parts");
  }
}

JsonValue Axis::at(std::size_t index) const {
  return values.empty()
             ? JsonValue::number(std::to_string(first + step * static_cast<std::int64_t>(index)))
             : values[index];
}

Axis read_grid(std::string name, const JsonValue& values) {
  if (values.is_container() && (values.is(JsonValue::Kind::object) || values.items.empty())) {
    throw UsageError(quote(name) + " needs a list of at least one value");
  }
  return {.name = std::move(name),
          .values = values.is_container() ? values.items : split_values(values.text)};
}

Axis read_array(std::string_view range) {
  const auto number = [](std::string_view text) {
    return is_digits(trim(text)) ? read_whole_number(text) : std::nullopt;
  };
  const std::size_t colon = range.find(':');
  const std::string_view ends = range.substr(0, colon);
  const std::size_t dash = ends.find('-');
  const auto first = number(ends.substr(0, dash));
  const auto last = dash == std::string_view::npos ? std::nullopt : number(ends.substr(dash + 1));
  const auto step = colon == std::string_view::npos ? 1 : number(range.substr(colon + 1));
  if (!first || !last || !step || *step == 0 || *last < *first) {
    throw UsageError(quote(range) +
                     " is not a range; write one from low to high, like 0-99, or 0-99:10 in steps");
  }
  return {.name = "i",
          .first = *first,
          .step = *step,
          .length = static_cast<std::size_t>((*last - *first) / *step) + 1};
}

std::size_t count_points(const std::vector<Axis>& axes, std::size_t most) {
  std::size_t points = 1;
  for (const Axis& axis : axes) {
    if (axis.size() > most / points) {
      return most + 1;
    }
    points *= axis.size();
  }
  return points;
}

void for_each_point(std::span<const Axis> axes, JsonValue& params,
                    const std::function<void()>& visit) {
  if (axes.empty()) {
    visit();
    return;
  }
  for (std::size_t index = 0; index < axes.front().size(); ++index) {
    params.set(axes.front().name, axes.front().at(index));
    for_each_point(axes.subspan(1), params, visit);
  }
}

}  // namespace jobq::intake
