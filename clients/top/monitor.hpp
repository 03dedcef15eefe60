#pragma once

#include <cstdint>
#include <string>

#include "clients/top/keys.hpp"
#include "clients/top/layout.hpp"
#include "clients/top/page.hpp"
#include "clients/top/task_list.hpp"
#include "clients/top/task_pane.hpp"
#include "clients/top/task_table.hpp"
#include "clients/top/window.hpp"

namespace jobq::top {

struct TaskChange;

struct Settings {
  /// The queue, as the header names it.
  std::string title;
  Selection selection;
  Millis interval = std::chrono::seconds(1);
};

/// All that `jq top` knows and does, without a terminal: keys go in, and pages come out. No query
/// stays open from one call to the next.
class Monitor {
 public:
  /// `store` must outlive it.
  Monitor(store::Store& store, Settings settings);

  /// Reads the queue anew.
  Page look(Size size);

  /// Acts on what the last page showed.
  void press(const Key& key);

  /// How long until the next `look`, unless a key comes first.
  [[nodiscard]] Millis rest() const;
  [[nodiscard]] bool has_quit() const { return has_quit_; }

 private:
  enum class Mode : std::uint8_t { normal, filter, help, confirm };

  // In monitor_keys.cpp.
  void press_normally(const Key& key);
  void press_letter(char letter);
  void press_in_filter(const Key& key);
  void move(int rows);
  void move_focus(int by);
  void go_back();
  void show(TaskPane::Tab tab);
  void ask(const TaskChange& change);
  void carry_out(const TaskChange& change);
  void tell(std::string message, Colour colour);

  Panel tasks_panel();
  [[nodiscard]] Line summarise_tasks() const;
  [[nodiscard]] Bar footer() const;

  store::Store& store_;
  Settings settings_;
  TaskList list_;
  TaskTable table_;
  TaskPane pane_;
  Window gpus_;
  Window help_;

  Size size_;
  Layout layout_;
  int gpu_count_ = 0;
  Mode mode_ = Mode::normal;
  Focus focus_ = Focus::tasks;
  bool is_zoomed_ = false;
  bool has_quit_ = false;

  /// What a confirmation is about.
  TaskId target_ = 0;
  const TaskChange* change_ = nullptr;
  std::string question_;
  Span message_;
  Millis message_expires_{0};
};

}  // namespace jobq::top
