#include "base/terminal/status_line.hpp"

#include <unistd.h>

#include <string>
#include <utility>

#include "base/terminal/console.hpp"
#include "base/terminal/text.hpp"

namespace jobq {

bool StatusLine::is_visible() {
  // A job in the background would draw over the user's prompt.
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return Screen::of(Stream::err).redraws && (foreground <= 0 || foreground == ::getpgrp());
}

void StatusLine::show(std::string_view text) {
  drawn_ = is_visible();
  if (drawn_) {
    // Writing in the last column would wrap on some terminals.
    const std::size_t width = Screen::of(Stream::err).width.value_or(80) - 1;
    print_to_stderr('\r' + shortened(printable(text), width) + "\x1b[K");
  }
}

void StatusLine::clear() noexcept {
  if (std::exchange(drawn_, false)) {
    print_to_stderr("\r\x1b[K");
  }
}

}  // namespace jobq
