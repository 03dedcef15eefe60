#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_value.hpp"

namespace jobq::intake {

/// A parameter that takes each of several values: those of a `--grid`, or of an `--array`.
struct Axis {
  std::string name;
  /// Empty for an array, whose values are counted out instead.
  std::vector<JsonValue> values;
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::size_t length = 0;

  [[nodiscard]] std::size_t size() const { return values.empty() ? length : values.size(); }
  [[nodiscard]] JsonValue at(std::size_t index) const;
};

/// Throws UsageError if one task's grids may not list that many values together.
void check_grid_size(std::size_t values);

/// From a JSON array, or from `V1,V2`, where commas inside brackets or braces do not separate.
Axis read_grid(std::string name, const JsonValue& values);

/// From `A-B` or `A-B:STEP`, both ends included.
Axis read_array(std::string_view range);

/// The product of the axes' sizes, or `most + 1` if it is more than `most`.
std::size_t count_points(const std::vector<Axis>& axes, std::size_t most);

/// Calls `visit` with `params` set to each point of the grid in turn; the last axis moves fastest.
void for_each_point(std::span<const Axis> axes, JsonValue& params,
                    const std::function<void()>& visit);

}  // namespace jobq::intake
