#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace jobq {

struct ChartPoint {
  double x = 0;
  double y = 0;
};

/// A curve in Braille dots, `rows` high, over a line of axis and one of labels. With its labels it
/// is `width` columns wide, or 24 if that is more. Points are in order of x; the curve is broken at
/// those that are not finite. Empty if none is.
std::string draw_chart(std::span<const ChartPoint> points, std::size_t width, std::size_t rows);

}  // namespace jobq
