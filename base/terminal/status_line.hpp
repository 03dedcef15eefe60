#pragma once

#include <string_view>

namespace jobq {

/// One line on stderr that is drawn over itself, and goes when this does. Off a terminal it draws
/// nothing.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  static bool is_visible();

  void show(std::string_view text);
  /// Call before printing anything else.
  void clear() noexcept;

 private:
  bool drawn_ = false;
};

}  // namespace jobq
