#include "base/terminal/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <optional>
#include <vector>

namespace jobq {
namespace {

struct Span {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }

  /// From 0 to 1. The halving keeps a diverged loss from overflowing.
  [[nodiscard]] double fraction(double value) const {
    const double half_range = high / 2 - low / 2;
    return half_range > 0 ? (value / 2 - low / 2) / half_range : 0.5;
  }
};

/// Each character cell has two dots across and four down.
class Canvas {
 public:
  Canvas(std::size_t columns, std::size_t rows)
      : columns_(columns), cells_(rows, std::vector<unsigned>(columns)) {}

  /// Coordinates are fractions, from the bottom left.
  void draw_line(ChartPoint from, ChartPoint to) {
    const auto across = static_cast<double>(2 * columns_ - 1);
    const auto down = static_cast<double>(4 * cells_.size() - 1);
    const long steps =
        1 + std::lround(std::max(std::abs(to.x - from.x) * across, std::abs(to.y - from.y) * down));
    for (long step = 0; step <= steps; ++step) {
      const double along = static_cast<double>(step) / static_cast<double>(steps);
      set(std::lround(std::lerp(from.x, to.x, along) * across),
          std::lround((1 - std::lerp(from.y, to.y, along)) * down));
    }
  }

  [[nodiscard]] std::string row(std::size_t index) const {
    std::string text;
    for (const unsigned dots : cells_[index]) {
      // U+2800 + dots, in UTF-8.
      text += dots == 0 ? " "
                        : std::string{'\xe2', static_cast<char>(0xa0U | (dots >> 6U)),
                                      static_cast<char>(0x80U | (dots & 0x3fU))};
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }

 private:
  void set(std::size_t x, std::size_t y) {
    constexpr std::array<unsigned, 8> bits{0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80};
    cells_.at(y / 4).at(x / 2) |= bits.at(y % 4 * 2 + x % 2);
  }

  std::size_t columns_;
  std::vector<std::vector<unsigned>> cells_;
};

}  // namespace

std::string draw_chart(std::span<const ChartPoint> points, std::size_t width, std::size_t rows) {
  Span xs;
  Span ys;
  for (const ChartPoint& point : points) {
    xs.include(point.x);
    if (std::isfinite(point.y)) {
      ys.include(point.y);
    }
  }
  if (ys.low > ys.high) {
    return {};
  }
  std::vector<std::string> labels(rows);
  labels.front() = std::format("{:.4g}", ys.high);
  labels.back() = std::format("{:.4g}", ys.low);
  const std::size_t margin = std::max(labels.front().size(), labels.back().size());
  const std::size_t columns = std::max<std::size_t>(width, 24) - margin - 2;

  Canvas canvas(columns, rows);
  std::optional<ChartPoint> previous;
  for (const ChartPoint& point : points) {
    if (!std::isfinite(point.y)) {
      previous.reset();
      continue;
    }
    const ChartPoint here{.x = xs.fraction(point.x), .y = ys.fraction(point.y)};
    canvas.draw_line(previous.value_or(here), here);
    previous = here;
  }

  std::string chart;
  for (std::size_t row = 0; row < rows; ++row) {
    chart += std::format("{:>{}} {}{}\n", labels[row], margin, labels[row].empty() ? "│" : "┤",
                         canvas.row(row));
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
