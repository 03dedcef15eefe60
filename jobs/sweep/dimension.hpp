#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_value.hpp"

namespace jobq::sweep {

/// The values that one parameter may take. A *coordinate* is such a value as a double: the number
/// itself, or the index of a choice.
struct Dimension {
  enum class Kind : std::uint8_t { uniform, log, integer, choice };

  std::string name;
  Kind kind = Kind::uniform;
  /// The least and the greatest coordinate.
  double low = 0;
  double high = 0;
  std::vector<JsonValue> choices;

  [[nodiscard]] bool is_discrete() const { return kind == Kind::integer || kind == Kind::choice; }
  /// How many values a discrete one has.
  [[nodiscard]] double size() const { return high - low + 1; }

  /// The coordinate at `fraction` of the way through, rounded so that it reads well.
  [[nodiscard]] double at(double fraction) const;
  /// The inverse of at(). Each discrete value is in the middle of its share.
  [[nodiscard]] double fraction_of(double coordinate) const;

  [[nodiscard]] JsonValue value_of(double coordinate) const;
  /// Nullopt if `value` is not one of this dimension's, as after an edit of the space.
  [[nodiscard]] std::optional<double> coordinate_of(const JsonValue& value) const;
};

}  // namespace jobq::sweep
