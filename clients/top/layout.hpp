#pragma once

#include <algorithm>
#include <cstdint>

namespace jobq::top {

enum class Focus : std::uint8_t { tasks, gpus, pane };

/// The height of each part; 0 if it is hidden. One line is left for the footer.
struct Layout {
  int header = 0;
  int tasks = 0;
  int gpus = 0;
  int pane = 0;

  int& of(Focus panel) {
    if (panel == Focus::tasks) {
      return tasks;
    }
    return panel == Focus::gpus ? gpus : pane;
  }
};

/// Tables get what they need, up to a share. Where there is no room for all, the panel that has the
/// focus is alone, as it is when zoomed.
inline Layout lay_out(int height, std::int64_t tasks, int gpus, Focus focus, bool is_zoomed) {
  constexpr int titles = 2;
  constexpr int least_for_two = 9;
  constexpr int least_for_three = 18;

  Layout layout{.header = std::clamp((height - 2) / 4, 0, 2)};
  const int body = std::max(height - layout.header - 1, 0);
  const bool has_room_for_gpus = body >= least_for_three;
  if (is_zoomed || body < least_for_two || (focus == Focus::gpus && !has_room_for_gpus)) {
    layout.of(focus) = body;
    return layout;
  }
  layout.gpus = gpus > 0 && has_room_for_gpus ? titles + std::min(gpus, body / 5) : 0;
  const int rest = body - layout.gpus;
  layout.tasks =
      static_cast<int>(std::clamp<std::int64_t>(titles + tasks, titles + 3, rest * 3 / 5));
  layout.pane = rest - layout.tasks;
  return layout;
}

}  // namespace jobq::top
