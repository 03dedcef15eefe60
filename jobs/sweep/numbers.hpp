#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/json_value.hpp"

namespace jobq::sweep {

/// The number that all of `text` spells, which may be NaN or Infinity.
std::optional<double> read_number(std::string_view text);

/// Also reads `1e3`. Nullopt beyond 1e15, where doubles begin to skip whole numbers.
std::optional<std::int64_t> read_whole_number(std::string_view text);

/// The shortest literal for a finite `value` that Python reads as a float.
JsonValue json_float(double value);

}  // namespace jobq::sweep
