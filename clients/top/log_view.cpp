#include "clients/top/log_view.hpp"

#include "clients/top/window.hpp"

namespace jobq::top {

std::vector<display::LogLine> LogView::read(int room) {
  const auto count = static_cast<std::size_t>(room);
  std::vector<display::LogLine> lines =
      top_ ? display::log_lines_from(log_, *top_, count)
           : display::log_lines_before(log_, display::end_of_log, count);
  last_top_ = lines.empty() ? 0 : lines.front().begin;
  return lines;
}

void LogView::scroll(int lines, int room) {
  const auto distance = static_cast<std::size_t>(std::abs(lines));
  if (distance == all_the_way) {
    top_ = lines < 0 ? std::optional<std::int64_t>(0) : std::nullopt;
  } else if (lines < 0) {
    const std::vector<display::LogLine> earlier =
        display::log_lines_before(log_, last_top_, distance);
    top_ = earlier.empty() ? top_ : earlier.front().begin;
  } else if (top_) {
    const std::size_t beyond_view = distance + static_cast<std::size_t>(room) + 1;
    const std::vector<display::LogLine> later = display::log_lines_from(log_, *top_, beyond_view);
    top_ = later.size() == beyond_view ? std::optional(later[distance].begin) : std::nullopt;
  }
  read(room);
}

void LogView::toggle_following() {
  top_ = top_ ? std::nullopt : std::optional(last_top_);
}

}  // namespace jobq::top
