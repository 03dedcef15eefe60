#include "clients/top/session.hpp"

#include <format>
#include <utility>
#include <vector>

#include "clients/top/draw.hpp"

namespace jobq::top {

void run_session(Monitor& monitor, Display& display, bool has_colour) {
  KeyDecoder decoder;
  std::vector<std::string> shown;
  Millis rest{0};
  while (const std::optional<Input> input = display.await(rest)) {
    for (const Key& key : decoder.decode(input->typed)) {
      if (key.kind == Key::Kind::redraw) {
        shown.clear();
      } else {
        monitor.press(key);
      }
      if (monitor.has_quit()) {
        return;
      }
    }
    if (input->needs_redraw) {
      shown.clear();
    }

    std::vector<std::string> lines = draw(monitor.look(input->size), input->size, has_colour);
    std::string changes;
    for (std::size_t row = 0; row < lines.size(); ++row) {
      if (row >= shown.size() || lines[row] != shown[row]) {
        changes += std::format("\x1b[{};1H\x1b[2K{}", row + 1, lines[row]);
      }
    }
    if (!changes.empty()) {
      display.show(changes);
    }
    shown = std::move(lines);
    rest = monitor.rest();
  }
}

}  // namespace jobq::top
