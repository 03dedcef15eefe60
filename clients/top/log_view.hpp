#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "clients/display/log_text.hpp"

namespace jobq::top {

/// A place in a log. It follows the end until it is scrolled back, and again once it gets there.
class LogView {
 public:
  explicit LogView(fs::path log = {}) : log_(std::move(log)) {}

  [[nodiscard]] const fs::path& log() const { return log_; }
  [[nodiscard]] bool is_following() const { return !top_; }

  /// Throws std::system_error if the log cannot be read, as `scroll` does.
  std::vector<display::LogLine> read(int room);

  /// From what was last read.
  void scroll(int lines, int room);
  void toggle_following();

 private:
  fs::path log_;
  /// The offset of the first line in view; unset while following.
  std::optional<std::int64_t> top_;
  std::int64_t last_top_ = 0;
};

}  // namespace jobq::top
