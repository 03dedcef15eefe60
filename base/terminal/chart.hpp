#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/terminal/console.hpp"

namespace jobq {

struct ChartPoint {
  double x = 0;
  double y = 0;
};

struct ChartCurve {
  /// In order of x. The curve is broken at those that are not finite.
  std::vector<ChartPoint> points;
  Colour colour = Colour::plain;
  /// If set, it stands at the curve's end, to tell curves apart where there are no colours.
  char mark = 0;
};

/// Of y. A logarithmic one is only for values above 0.
enum class ChartScale : std::uint8_t { linear, logarithmic };

/// Curves in Braille dots, `rows` high, over a line of axis and one of labels. With its labels it
/// is as wide as the screen, from 24 to 120 columns. Empty if no point is finite.
std::string draw_chart(std::span<const ChartCurve> curves, const Screen& screen, std::size_t rows,
                       ChartScale scale = ChartScale::linear);

}  // namespace jobq
