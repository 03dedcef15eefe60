#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "clients/top/log_view.hpp"
#include "clients/top/page.hpp"
#include "clients/top/window.hpp"
#include "queue/store/read/tasks.hpp"
#include "queue/store/runs/probes.hpp"

namespace jobq::top {

/// The log, the details or the stack of one task. Calls that change it throw UserError for what the
/// user asked in vain.
class TaskPane {
 public:
  enum class Tab : std::uint8_t { log, details, stack };

  /// `store` must outlive it.
  explicit TaskPane(store::Store& store) : store_(store) {}

  /// Reads the task anew. Another task starts at the end of its rank 0's latest log.
  void set_task(std::optional<TaskId> task);
  void set_size(Size size) { size_ = size; }

  /// The stack is taken anew each time.
  void show(Tab tab);
  [[nodiscard]] bool awaits_stack() const { return tab_ == Tab::stack && !stack_.is_done; }

  void scroll(int lines);
  void shift(int columns);
  void toggle_following();
  /// Ranks go round. Attempts stop at the first and the last.
  void switch_rank(int by);
  void switch_attempt(int by);

  Panel panel();

 private:
  [[nodiscard]] int room() const { return std::max(size_.height - 1, 1); }
  [[nodiscard]] const store::ViewRow& task() const;
  [[nodiscard]] std::string describe_run() const;
  void open_log();
  Panel log_panel();
  Panel stack_panel();

  store::Store& store_;
  Size size_;
  std::optional<store::ViewRow> task_;
  RunId run_;
  bool stays_with_attempt_ = false;
  Tab tab_ = Tab::log;
  LogView log_;
  Window text_;
  int shift_ = 0;
  ProbeId probe_ = 0;
  store::ProbeStatus stack_;
};

}  // namespace jobq::top
