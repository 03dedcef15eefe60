#include "clients/top/help.hpp"

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "base/terminal/text.hpp"

namespace jobq::top {
namespace {

struct Hint {
  std::string_view keys;
  std::string_view meaning;
};

constexpr auto all_keys = std::to_array<Hint>({
    {"↑ ↓  k j", "choose a task, or scroll the panel that has the focus"},
    {"PgUp PgDn", "by a page"},
    {"Home End  g G", "to the start, to the end"},
    {"Tab", "move the focus: tasks, GPUs, lower pane"},
    {"Enter", "fill the screen with the lower pane, or with the GPUs"},
    {"Esc", "go back; clear the filter"},
    {"/", "filter by state, id, name, group, command, lr=0.1"},
    {"l", "show the task's log"},
    {"i", "show its details, and why it waits"},
    {"s", "take a stack trace of the rank"},
    {"[ ]", "previous and next rank"},
    {"{ }", "the log of the previous and next attempt"},
    {"f", "follow the log, or pause it"},
    {"← →", "scroll long lines sideways"},
    {"c", "cancel the task, once you confirm"},
    {"S", "stop it early, without a failure"},
    {"R", "have it save and go back in line"},
    {"r", "retry the task, once you confirm"},
    {"Ctrl-L", "draw the screen anew"},
    {"q  Ctrl-C", "quit; the tasks go on"},
});

}  // namespace

std::vector<Line> help_lines() {
  std::vector<Line> lines;
  for (const auto& [keys, meaning] : all_keys) {
    const std::string padding(16 - display_width(keys), ' ');
    lines.push_back({{' ' + std::string(keys) + padding, Colour::bold}, {std::string(meaning)}});
  }
  return lines;
}

Bar key_hints(Focus focus, bool is_zoomed, int width) {
  std::vector<Hint> hints{{"Enter", "zoom"}, {"/", "filter"}, {"c", "cancel"}, {"r", "retry"}};
  if (focus != Focus::tasks) {
    hints = {{"Esc", "back"}, {"↑↓", "scroll"}, {"f", "follow"}};
  }
  hints.insert(hints.end(), {{"l", "log"}, {"i", "info"}, {"s", "stack"}, {"[]", "rank"}});
  if (!is_zoomed) {
    hints.push_back({"Tab", "focus"});
  }
  if (focus == Focus::tasks) {
    hints.insert(hints.end(), {{"S", "stop"}, {"R", "requeue"}});
  }

  Bar bar{.right = {{"?", Colour::bold},
                    {" help  ", Colour::dim},
                    {"q", Colour::bold},
                    {" quit", Colour::dim}}};
  std::size_t used = std::string_view("? help  q quit").size();
  for (const auto& [keys, meaning] : hints) {
    used += display_width(keys) + 1 + meaning.size() + 2;
    if (std::cmp_greater(used, width)) {
      break;
    }
    bar.left.push_back({std::string(keys), Colour::bold});
    bar.left.push_back({' ' + std::string(meaning) + "  ", Colour::dim});
  }
  return bar;
}

}  // namespace jobq::top
