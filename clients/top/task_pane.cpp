#include "clients/top/task_pane.hpp"

#include <algorithm>
#include <format>
#include <system_error>

#include "base/errors.hpp"
#include "base/terminal/text.hpp"
#include "base/text.hpp"
#include "clients/cli/display/task_page.hpp"
#include "clients/top/figures.hpp"
#include "queue/store/read/explain.hpp"
#include "queue/store/read/history.hpp"

namespace jobq::top {
namespace {

std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  for (std::string& line : split(text, '\n')) {
    lines.push_back({{std::move(line)}});
  }
  if (lines.back().front().text.empty()) {
    lines.pop_back();
  }
  return lines;
}

void add_note(std::vector<Line>& lines, std::string_view note, Colour colour, int width) {
  for (const std::string& paragraph : nonempty_parts(printable_lines(note), '\n')) {
    for (std::string& line : wrapped(paragraph, static_cast<std::size_t>(width))) {
      lines.push_back({{std::move(line), colour}});
    }
  }
}

}  // namespace

void TaskPane::set_task(std::optional<TaskId> task) {
  task_.reset();
  if (task) {
    for (store::ViewRow& row : store::read_tasks(store_, {&*task, 1})) {
      task_ = std::move(row);
    }
  }
  const RunId latest = task_ ? store::latest_run(*task_) : RunId();
  if (latest.task != run_.task) {
    run_ = latest;
    stays_with_attempt_ = false;
    tab_ = tab_ == Tab::stack ? Tab::log : tab_;
    text_ = {};
    shift_ = 0;
  } else if (!stays_with_attempt_ && log_.is_following()) {
    run_.attempt = latest.attempt;
  }
  open_log();
}

void TaskPane::open_log() {
  if (fs::path log = store_.storage().resolve(storage::Storage::log(run_)); log != log_.log()) {
    log_ = LogView(std::move(log));
  }
}

const store::ViewRow& TaskPane::task() const {
  if (!task_) {
    throw UserError("no task is selected");
  }
  return *task_;
}

void TaskPane::show(Tab tab) {
  if (tab == Tab::stack) {
    probe_ = store::ask_probe(
        store_, {.task = task().integer("id"), .rank = run_.rank, .kind = ProbeKind::stack});
    stack_ = {};
  }
  tab_ = tab;
  text_ = {};
  shift_ = 0;
}

void TaskPane::scroll(int lines) {
  if (tab_ == Tab::log) {
    log_.scroll(lines, room());
  } else {
    text_.scroll(lines);
  }
}

void TaskPane::shift(int columns) {
  shift_ = std::max(shift_ + columns, 0);
}

void TaskPane::toggle_following() {
  log_.toggle_following();
}

void TaskPane::switch_rank(int by) {
  const int ranks = count_ranks(task());
  if (ranks == 1) {
    throw UserError(std::format("task {} has only one rank", run_.task));
  }
  run_.rank = (run_.rank + by + ranks) % ranks;
  open_log();
  // If this rank has no stack to give, the last one's must not stay under its name.
  if (std::exchange(tab_, Tab::log) == Tab::stack) {
    show(Tab::stack);
  }
}

void TaskPane::switch_attempt(int by) {
  const int latest = store::latest_run(task()).attempt;
  if (run_.attempt + by < 1 || run_.attempt + by > latest) {
    throw UserError(
        std::format("task {} has no {} attempt", run_.task, by < 0 ? "earlier" : "later"));
  }
  run_.attempt += by;
  stays_with_attempt_ = run_.attempt < latest;
  tab_ = Tab::log;
  open_log();
}

Panel TaskPane::panel() {
  Panel panel{.title = {.left = {{"Log"}}}};
  try {
    if (task_ && tab_ == Tab::details) {
      const Screen screen{.width = static_cast<std::size_t>(size_.width)};
      panel = text_.panel(std::format("Details of task {}", run_.task),
                          lines_of(cli::task_page(store_, *task_, screen)), size_.height);
    } else if (task_) {
      panel = tab_ == Tab::log ? log_panel() : stack_panel();
    }
  } catch (const UserError& error) {  // It has just been pruned.
    add_note(panel.rows, error.what(), Colour::yellow, size_.width);
  } catch (const std::system_error& error) {
    add_note(panel.rows, error.what(), Colour::red, size_.width);
  }

  std::size_t widest = 0;
  for (const Line& line : panel.rows) {
    widest = std::max(widest, display_width(printable(line.front().text)));
  }
  panel.shift = shift_ = clamped_top(shift_, widest, size_.width);
  panel.height = size_.height;
  return panel;
}

std::string TaskPane::describe_run() const {
  std::string text = std::format("task {}", run_.task);
  if (const int ranks = count_ranks(task()); ranks > 1) {
    text += std::format(", rank {} of {}", run_.rank, ranks);
  }
  if (const int latest = store::latest_run(task()).attempt; latest > 1 && tab_ == Tab::log) {
    text += std::format(", attempt {} of {}", run_.attempt, latest);
  }
  return text;
}

Panel TaskPane::log_panel() {
  if (run_.attempt == 0) {
    std::vector<Line> reasons;
    for (const store::Reason& reason : store::explain_task(store_, run_.task).reasons) {
      add_note(reasons, reason.detail, reason.lasting ? Colour::yellow : Colour::plain,
               size_.width);
    }
    return {.title = {.left = {{std::format("Task {} has not started", run_.task)}}},
            .rows = reasons};
  }
  Panel panel{.title = {.left = {{"Log of " + describe_run()}}}};
  for (display::LogLine& line : log_.read(room())) {
    panel.rows.push_back({{std::move(line.text)}});
  }
  if (panel.rows.empty()) {
    const storage::Storage storage = store_.storage();
    add_note(panel.rows, storage.is_present() ? "no output" : display::describe_missing(storage),
             Colour::dim, size_.width);
  }
  if (!log_.is_following()) {
    panel.title.right = {{"paused; f follows", Colour::yellow}};
  } else if (!store::has_run_ended(store_, run_)) {
    panel.title.right = {{"following", Colour::green}};
  }
  return panel;
}

Panel TaskPane::stack_panel() {
  if (!stack_.is_done) {
    stack_ = store::poll_probe(store_, probe_);
  }
  std::vector<Line> lines;
  add_note(lines, stack_.is_done ? stack_.problem : "asking its worker…", Colour::yellow,
           size_.width);
  std::ranges::move(lines_of(stack_.text), std::back_inserter(lines));
  return text_.panel(std::format("Stack of {}, {} ago", describe_run(),
                                 format_clock(store_.clock().now() - stack_.asked_at)),
                     lines, size_.height);
}

}  // namespace jobq::top
