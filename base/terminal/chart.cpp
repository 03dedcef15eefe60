#include "base/terminal/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <utility>
#include <vector>

namespace jobq {
namespace {

struct Span {
  ChartScale scale = ChartScale::linear;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  /// From 0 to 1. The halving keeps a diverged loss from overflowing.
  [[nodiscard]] double fraction(double value) const {
    if (scale == ChartScale::logarithmic) {
      return Span{.low = std::log(low), .high = std::log(high)}.fraction(std::log(value));
    }
    const double half_range = high / 2 - low / 2;
    return half_range > 0 ? (value / 2 - low / 2) / half_range : 0.5;
  }
};

/// Each character cell has two dots across and four down. Coordinates are fractions, from the
/// bottom left.
class Canvas {
 public:
  Canvas(std::size_t columns, std::size_t rows)
      : across_(static_cast<double>(2 * columns - 1)),
        down_(static_cast<double>(4 * rows - 1)),
        cells_(rows, std::vector<Character>(columns)) {}

  void draw_line(ChartPoint from, ChartPoint to, Colour colour) {
    constexpr std::array<unsigned, 8> bits{0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80};
    const long steps = 1 + std::lround(std::max(std::abs(to.x - from.x) * across_,
                                                std::abs(to.y - from.y) * down_));
    for (long step = 0; step <= steps; ++step) {
      const double along = static_cast<double>(step) / static_cast<double>(steps);
      const auto [x, y] = dot_at({std::lerp(from.x, to.x, along), std::lerp(from.y, to.y, along)});
      Character& cell = cells_.at(y / 4).at(x / 2);
      cell.dots |= bits.at(y % 4 * 2 + x % 2);
      cell.colour = cell.mark == 0 ? colour : cell.colour;
    }
  }

  /// It goes to the left of any other that is there.
  void draw_mark(ChartPoint place, char mark, Colour colour) {
    const auto [x, y] = dot_at(place);
    std::vector<Character>& row = cells_.at(y / 4);
    std::size_t column = x / 2;
    while (column > 0 && row.at(column).mark != 0) {
      --column;
    }
    row.at(column) = {.colour = colour, .mark = mark};
  }

  [[nodiscard]] std::string row(std::size_t index, const Screen& screen) const {
    std::string text;
    for (const auto& [dots, colour, mark] : cells_[index]) {
      // U+2800 + dots, in UTF-8.
      const std::string braille{'\xe2', static_cast<char>(0xa0U | (dots >> 6U)),
                                static_cast<char>(0x80U | (dots & 0x3fU))};
      if (mark != 0) {
        text += screen.paint(colour, std::string(1, mark));
      } else {
        text += dots == 0 ? " " : screen.paint(colour, braille);
      }
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }

 private:
  struct Character {
    unsigned dots = 0;
    Colour colour = Colour::plain;
    char mark = 0;
  };

  [[nodiscard]] std::pair<std::size_t, std::size_t> dot_at(ChartPoint place) const {
    return {std::lround(place.x * across_), std::lround((1 - place.y) * down_)};
  }

  double across_;
  double down_;
  std::vector<std::vector<Character>> cells_;
};

void draw_curve(Canvas& canvas, const ChartCurve& curve, const Span& xs, const Span& ys) {
  ChartPoint last;
  bool is_joined = false;
  bool is_drawn = false;
  for (const ChartPoint& point : curve.points) {
    if (std::isfinite(point.y)) {
      const ChartPoint here{.x = xs.fraction(point.x), .y = ys.fraction(point.y)};
      canvas.draw_line(is_joined ? last : here, here, curve.colour);
      last = here;
      is_drawn = true;
    }
    is_joined = std::isfinite(point.y);
  }
  if (is_drawn && curve.mark != 0) {
    canvas.draw_mark(last, curve.mark, curve.colour);
  }
}

}  // namespace

std::string draw_chart(std::span<const ChartCurve> curves, const Screen& screen, std::size_t rows,
                       ChartScale scale) {
  Span xs;
  Span ys{.scale = scale};
  for (const ChartCurve& curve : curves) {
    for (const ChartPoint& point : curve.points) {
      xs.include(point.x);
      if (std::isfinite(point.y)) {
        ys.include(point.y);
      }
    }
  }
  if (ys.low > ys.high) {
    return {};
  }
  std::vector<std::string> labels(rows);
  labels.front() = std::format("{:.4g}", ys.high);
  labels.back() = std::format("{:.4g}", ys.low);
  const std::size_t margin = std::max(labels.front().size(), labels.back().size());
  const std::size_t columns =
      std::clamp<std::size_t>(screen.width.value_or(80), 24, 120) - margin - 2;

  Canvas canvas(columns, rows);
  for (const ChartCurve& curve : curves) {
    draw_curve(canvas, curve, xs, ys);
  }

  std::string chart;
  for (std::size_t row = 0; row < rows; ++row) {
    chart += std::format("{:>{}} {}{}\n", labels[row], margin, labels[row].empty() ? "│" : "┤",
                         canvas.row(row, screen));
  }
  chart += std::string(margin, ' ') + " └";
  for (std::size_t column = 0; column < columns; ++column) {
    chart += "─";
  }
  const std::string first = std::format("{:.0f} ", xs.low);
  return chart + std::format("\n{}{}{:>{}.0f}\n", std::string(margin + 2, ' '), first, xs.high,
                             std::max(columns, first.size() + 1) - first.size());
}

}  // namespace jobq
