#include <algorithm>
#include <array>
#include <format>
#include <stdexcept>
#include <utility>

#include "base/errors.hpp"
#include "base/terminal/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/display/task_summary.hpp"
#include "clients/top/monitor.hpp"
#include "queue/store/tasks/control.hpp"

namespace jobq::top {

/// What a key does to the selected task, once that is confirmed.
struct TaskChange {
  char key;
  std::string_view question;
  std::string_view verb;
  std::string_view done;
  bool (*suits)(TaskState state);
  std::string_view objection;
  store::Changes (*apply)(store::Store& store, const Selection& selection);
};

namespace {

constexpr auto is_unfinished = [](TaskState state) { return !has_ended(state); };

constexpr auto task_changes = std::to_array<TaskChange>({
    {'c', "Cancel", "cancel", "cancelled", is_unfinished, "it has already ended",
     store::cancel_tasks},
    {'S', "Stop", "stop", "stopped", is_unfinished, "it has already ended", store::stop_tasks},
    {'R', "Requeue", "requeue", "requeued",
     [](TaskState state) { return state == TaskState::running; }, "it is not running",
     store::requeue_tasks},
    {'r', "Retry", "retry", "requeued", [](TaskState state) { return has_ended(state); },
     "it has not ended; c cancels it",
     [](store::Store& store, const Selection& selection) {
       return store::retry_tasks(store, selection, {.succeeded = true});
     }},
});

constexpr std::chrono::seconds message_time{8};
constexpr std::size_t longest_filter = 200;

/// Down is positive. 0 for a key that is no move.
int rows_moved_by(const Key& key, int page) {
  using enum Key::Kind;
  const auto is = [&](Key::Kind kind, const char* letter) {
    return key.kind == kind || key == Key{character, letter};
  };
  if (is(up, "k") || is(down, "j")) {
    return is(up, "k") ? -1 : 1;
  }
  if (is(page_up, "b") || is(page_down, " ")) {
    return is(page_up, "b") ? -page : page;
  }
  if (is(home, "g") || is(end, "G")) {
    return is(home, "g") ? -all_the_way : all_the_way;
  }
  return 0;
}

}  // namespace

void Monitor::press(const Key& key) {
  if (key.kind == Key::Kind::pasted && mode_ != Mode::filter) {
    return;
  }
  message_expires_ = {};
  try {
    if (mode_ == Mode::filter) {
      press_in_filter(key);
    } else if (mode_ == Mode::normal) {
      const std::pair before(focus_, is_zoomed_);
      press_normally(key);
      if (before != std::pair(focus_, is_zoomed_)) {
        look(size_);  // Keys that were typed ahead must find the panels at their new sizes.
      }
    } else if (mode_ == Mode::help) {
      const int rows = rows_moved_by(key, std::max(size_.height - 5, 1));
      help_.scroll(rows);
      mode_ = rows == 0 ? Mode::normal : mode_;
    } else {
      mode_ = Mode::normal;
      if (key.text == "y" || key.text == "Y") {
        carry_out(*change_);
      }
    }
  } catch (const BusyError&) {
    tell("nothing was done: another process keeps the queue locked; try again", Colour::red);
  } catch (const std::runtime_error& error) {
    tell(error.what(), Colour::red);
  }
}

void Monitor::press_normally(const Key& key) {
  using enum Key::Kind;
  const int rows = rows_moved_by(key, std::max(layout_.of(focus_) - 2, 1));
  move(rows);  // Even by 0: after any key, the cursor stays with its task.
  if (key.kind == tab || key.kind == back_tab) {
    move_focus(key.kind == tab ? 1 : -1);
  } else if (key.kind == left || key.kind == right) {
    pane_.shift((key.kind == left ? -1 : 1) * std::max(size_.width / 4, 1));
  } else if (key.kind == enter && !is_zoomed_) {
    is_zoomed_ = true;
    focus_ = focus_ == Focus::tasks ? Focus::pane : focus_;
  } else if (key.kind == escape && focus_ == Focus::tasks && !list_.filter().empty()) {
    list_.set_filter("");
  } else if (key.kind == escape || key.kind == enter) {
    go_back();
  } else if (key.text.size() == 1) {
    press_letter(key.text.front());
  }
}

void Monitor::press_letter(char letter) {
  switch (letter) {
    case 'q':
      has_quit_ = true;
      break;
    case '?':
    case 'h':
      mode_ = Mode::help;
      break;
    case '/':
      go_back();
      mode_ = Mode::filter;
      break;
    case 'l':
      show(TaskPane::Tab::log);
      break;
    case 'i':
      show(TaskPane::Tab::details);
      break;
    case 's':
      show(TaskPane::Tab::stack);
      break;
    case 'f':
      pane_.toggle_following();
      break;
    case '[':
    case ']':
      pane_.switch_rank(letter == '[' ? -1 : 1);
      break;
    case '{':
    case '}':
      pane_.switch_attempt(letter == '{' ? -1 : 1);
      break;
    default:
      if (const auto* change = std::ranges::find(task_changes, letter, &TaskChange::key);
          change != task_changes.end()) {
        ask(*change);
      }
      break;
  }
}

void Monitor::press_in_filter(const Key& key) {
  using enum Key::Kind;
  const std::string& filter = list_.filter();
  if (key.kind == backspace) {
    list_.set_filter(std::string(without_last_character(filter)));
  } else if (key.kind == escape || key.kind == erase_line) {
    list_.set_filter("");
  } else if (key.text.empty()) {
    move(rows_moved_by(key, std::max(layout_.tasks - 2, 1)));
  } else if (filter.size() < longest_filter) {
    list_.set_filter(filter + key.text);
  }
  if (key.kind == escape || key.kind == enter) {
    mode_ = Mode::normal;
  }
}

void Monitor::move(int rows) {
  list_.move(focus_ == Focus::tasks ? rows : 0);
  pane_.set_task(list_.selected());
  if (focus_ == Focus::gpus) {
    gpus_.scroll(rows);
  } else if (focus_ == Focus::pane && rows != 0) {
    pane_.scroll(rows);
  }
}

void Monitor::move_focus(int by) {
  constexpr int panels = 3;
  do {
    focus_ = static_cast<Focus>((static_cast<int>(focus_) + by + panels) % panels);
  } while (focus_ == Focus::gpus && gpu_count_ == 0);
}

void Monitor::go_back() {
  focus_ = Focus::tasks;
  is_zoomed_ = false;
}

void Monitor::show(TaskPane::Tab tab) {
  pane_.show(tab);
  focus_ = layout_.pane == 0 ? Focus::pane : focus_;
}

void Monitor::ask(const TaskChange& change) {
  if (!list_.selected()) {
    throw UserError("no task is selected");
  }
  target_ = *list_.selected();
  const store::ViewRow task = store::read_task(store_, target_);
  if (!change.suits(task.state())) {
    throw UserError(std::format("cannot {} task {}: {}", change.verb, target_, change.objection));
  }
  question_ = std::format("{} {} task {}? {}", change.question, task.text("state"), target_,
                          display::name_or_program(task));
  change_ = &change;
  mode_ = Mode::confirm;
}

void Monitor::carry_out(const TaskChange& change) {
  const store::Changes changes = change.apply(store_, {.ids = {target_}});
  if (!changes.untouched.empty()) {
    throw UserError(std::format("cannot {} task {}: {}", change.verb, changes.untouched.front().id,
                                changes.untouched.front().reason));
  }
  tell(std::format("{} task{} {}", change.done, changes.changed.size() == 1 ? "" : "s",
                   display::describe_ids(changes.changed)),
       Colour::green);
}

void Monitor::tell(std::string message, Colour colour) {
  message_ = {std::move(message), colour};
  message_expires_ = store_.clock().uptime() + message_time;
}

}  // namespace jobq::top
