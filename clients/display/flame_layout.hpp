#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace jobq::display {

/// One function in a flame graph, as it was called from the box above it.
struct FlameBox {
  std::string_view name;
  int depth = 0;
  /// In milliseconds of CPU time: that of the boxes to its left, and its own with all that it
  /// calls.
  std::int64_t start = 0;
  std::int64_t weight = 0;
};

/// Takes lines of the form `outermost;...;innermost MILLISECONDS`, and passes over any others. The
/// first box stands for the whole. However large the input, the result is small enough to draw:
/// boxes that are too thin to see, or too deep, are left out. Names point into `folded`.
std::vector<FlameBox> lay_out_flame(std::string_view folded);

}  // namespace jobq::display
