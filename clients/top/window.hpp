#pragma once

#include <algorithm>
#include <cstddef>
#include <format>
#include <string>
#include <utility>
#include <vector>

#include "clients/top/page.hpp"

namespace jobq::top {

/// A move by this many rows, or by its negative, goes to an end.
inline constexpr int all_the_way = 1'000'000'000;

/// The first row in view that is nearest to `top` and leaves no room unused.
inline int clamped_top(int top, std::size_t rows, int room) {
  return std::clamp(top, 0, std::max(static_cast<int>(rows) - room, 0));
}

/// The part in view of rows that have no cursor.
class Window {
 public:
  void scroll(int rows) { top_ = clamped_top(top_ + rows, rows_, room_); }

  /// Returns the first row in view.
  int fit(std::size_t rows, int room) {
    rows_ = rows;
    room_ = std::max(room, 1);
    scroll(0);
    return top_;
  }

  /// "21-40 of 95"; empty if all are in view.
  [[nodiscard]] Line position() const {
    if (std::cmp_less_equal(rows_, room_)) {
      return {};
    }
    return {{std::format("{}-{} of {}", top_ + 1, top_ + room_, rows_)}};
  }

  Panel panel(const std::string& title, const std::vector<Line>& lines, int height) {
    const auto first = lines.begin() + fit(lines.size(), height - 1);
    return {
        .title = {.left = {{title}}, .right = position()},
        .height = height,
        .rows = std::vector(first, first + std::min<std::ptrdiff_t>(lines.end() - first, room_))};
  }

 private:
  int top_ = 0;
  std::size_t rows_ = 0;
  int room_ = 1;
};

}  // namespace jobq::top
