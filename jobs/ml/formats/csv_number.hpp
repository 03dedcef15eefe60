#pragma once

#include <optional>
#include <string_view>

namespace jobq::ml {

/// What a cell means under each convention; nothing where that convention forbids it.
/// "1.5" has one reading, "7" has the same two, and "1,234" has two that differ.
struct NumberReadings {
  std::optional<float> with_point;  ///< As in 1,234.5
  std::optional<float> with_comma;  ///< As in 1.234,5

  [[nodiscard]] bool any() const { return with_point || with_comma; }
};

/// Reads a finite number. Spaces and apostrophes may also group thousands; true is 1 and false 0.
NumberReadings read_number(std::string_view cell);

}  // namespace jobq::ml
