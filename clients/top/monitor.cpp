#include "clients/top/monitor.hpp"

#include <format>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "clients/display/formats.hpp"
#include "clients/top/help.hpp"
#include "clients/top/workers.hpp"

namespace jobq::top {
namespace {

constexpr Millis stack_interval{100};

/// The title of the panel, and those of its columns.
constexpr int table_titles = 2;

}  // namespace

Monitor::Monitor(store::Store& store, Settings settings)
    : store_(store),
      settings_(std::move(settings)),
      list_(store, settings_.selection),
      table_(store),
      pane_(store) {}

Millis Monitor::rest() const {
  if (list_.is_searching()) {
    return Millis(0);
  }
  return pane_.awaits_stack() && layout_.pane > 0 ? stack_interval : settings_.interval;
}

Page Monitor::look(Size size) {
  if (store_.database().has_moved()) {
    throw UserError(std::format("the queue {} has been moved or deleted", quote(settings_.title)));
  }
  list_.refresh();
  pane_.set_task(list_.selected());
  const std::vector<store::WorkerView> workers = store::read_workers(store_, false);
  const std::size_t gpus = count_gpus(workers);
  gpu_count_ = static_cast<int>(gpus);
  if (gpus == 0 && focus_ == Focus::gpus) {
    go_back();
  }
  size_ = size;
  layout_ = lay_out(size.height, store::total_of(list_.counts()), gpu_count_, focus_, is_zoomed_);

  Page page{.header = {{.left = {{"jq top  ", Colour::bold}, {settings_.title, Colour::dim}},
                        .right = summarise_workers(workers)},
                       {.left = summarise_tasks()}},
            .footer = footer()};
  page.header.erase(page.header.begin(), page.header.end() - layout_.header);
  if (mode_ == Mode::help) {
    page.panels.push_back(help_.panel("Keys", help_lines(), size.height - layout_.header - 1));
    return page;
  }
  if (layout_.tasks > 0) {
    page.panels.push_back(tasks_panel());
  }
  if (const int room = layout_.gpus - table_titles; room > 0) {
    const int first = gpus_.fit(gpus, room);
    page.panels.push_back({.title = {.left = {{"GPUs"}}, .right = gpus_.position()},
                           .height = layout_.gpus,
                           .has_focus = focus_ == Focus::gpus,
                           .columns = gpu_columns(),
                           .rows = gpu_rows(store_, workers, first, room)});
  }
  if (layout_.pane > 0) {
    pane_.set_size({.width = size.width, .height = layout_.pane});
    page.panels.push_back(pane_.panel());
    page.panels.back().has_focus = focus_ == Focus::pane;
  }
  return page;
}

Panel Monitor::tasks_panel() {
  list_.set_room(layout_.tasks - table_titles);
  const std::string& filter = list_.filter();
  Panel panel{
      .title = {.left = {{"Tasks"}}}, .height = layout_.tasks, .has_focus = focus_ == Focus::tasks};
  if (!filter.empty()) {
    panel.title.left.push_back({" /" + filter, Colour::yellow});
  }
  if (std::string position = list_.describe_position(); !position.empty()) {
    panel.title.right = {{std::move(position)}};
  }
  if (list_.selected()) {
    panel.columns = TaskTable::columns();
    panel.rows = table_.rows(list_.in_view());
    panel.cursor = list_.cursor_in_view();
  } else if (list_.counts().empty()) {
    panel.rows = {{{"the queue is empty; add a task with 'jq enqueue'", Colour::dim}}};
  } else if (!list_.is_searching()) {
    panel.rows = {{{filter.empty() ? "no task matches" : "no task matches; Esc clears the filter",
                    Colour::dim}}};
  }
  return panel;
}

Line Monitor::summarise_tasks() const {
  using enum TaskState;
  Line line;
  // A narrow screen loses the last.
  for (const TaskState state :
       {running, ready, waiting, held, failed, succeeded, cancelled, skipped}) {
    if (const auto count = list_.counts().find(state); count != list_.counts().end()) {
      line.push_back(
          {std::format("{}{} {}", line.empty() ? "" : "  ", count->second, name_of(state)),
           display::colour_of(state)});
    }
  }
  return line;
}

Bar Monitor::footer() const {
  switch (mode_) {
    case Mode::filter:
      return {.left = {{"/", Colour::bold}, {list_.filter() + "▏"}},
              .right = {{"Enter keeps, Esc clears", Colour::dim}}};
    case Mode::help:
      return {.left = {{"↑↓ scroll; any other key goes back", Colour::dim}}};
    case Mode::confirm:
      return {.left = {{question_, Colour::yellow}}, .right = {{"y/N", Colour::bold}}};
    default:
      return store_.clock().uptime() < message_expires_
                 ? Bar{.left = {message_}}
                 : key_hints(focus_, is_zoomed_, size_.width);
  }
}

}  // namespace jobq::top
