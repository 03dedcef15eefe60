#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "clients/top/monitor.hpp"

namespace jobq::top {

/// News of the user's terminal.
struct Input {
  std::string typed;
  Size size;
  /// What was on the screen may be gone.
  bool needs_redraw = false;
};

/// The user's terminal, here or at the other end of a connection.
class Display {
 public:
  virtual ~Display() = default;

  /// Returns at the first news, or without any after `limit`; nullopt if the terminal has gone.
  virtual std::optional<Input> await(Millis limit) = 0;
  virtual void show(std::string_view bytes) = 0;
};

/// Until the user quits. Only the lines that have changed are sent.
void run_session(Monitor& monitor, Display& display, bool has_colour);

}  // namespace jobq::top
