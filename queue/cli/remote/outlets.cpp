#include "queue/cli/remote/outlets.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace jobq::remote {

Outlets::Outlets(const Run& run)
    : has_one_stream_(run.has_one_stream),
      outlets_{open(run.widths.out), has_one_stream_ ? Outlet() : open(run.widths.err)} {
  resize(run.widths);
}

Outlets::Outlet Outlets::open(int width) {
  // A host that has no terminals to give still serves, with plain output.
  if (File outer(width > 0 ? ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC) : -1); outer) {
    ::unlockpt(outer.descriptor());
    File inner = File::open(::ptsname(outer.descriptor()), O_RDWR | O_NOCTTY);
    termios settings{};
    ::tcgetattr(inner.descriptor(), &settings);
    ::cfmakeraw(&settings);  // The caller's terminal adds the carriage returns.
    ::tcsetattr(inner.descriptor(), TCSANOW, &settings);
    File terminal = duplicate(outer.descriptor());
    return {.outer = std::move(outer), .inner = std::move(inner), .terminal = std::move(terminal)};
  }
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw_errno("make", "a pipe");
  }
  return {.outer = File(ends[0]), .inner = File(ends[1])};
}

void Outlets::close_outer_ends() {
  for (Outlet& outlet : outlets_) {
    outlet.outer = File();
    outlet.terminal = File();
  }
}

void Outlets::resize(const Widths& widths) const {
  for (const auto& [outlet, width] :
       {std::pair{&outlets_.front(), widths.out}, {&outlets_.back(), widths.err}}) {
    if (outlet->terminal) {
      const winsize size{.ws_row = 24, .ws_col = static_cast<unsigned short>(width)};
      ::ioctl(outlet->terminal.descriptor(), TIOCSWINSZ, &size);
    }
  }
}

void Outlets::forward(Dialogue& dialogue) {
  auto& [out, err] = outlets_;
  out.inner = File();
  err.inner = File();
  std::string buffer(1 << 16, '\0');
  const auto carry = [&](File& outer, bool is_stderr) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::read(outer.descriptor(), buffer.data(), buffer.size()));
    if (count > 0) {
      dialogue.say(Output{.is_stderr = is_stderr}, std::string_view(buffer.data(), count));
    } else {
      outer = File();
    }
  };
  while (out.outer || err.outer) {
    std::array watched{pollfd{.fd = out.outer.descriptor(), .events = POLLIN},
                       pollfd{.fd = err.outer.descriptor(), .events = POLLIN},
                       pollfd{.fd = out.outer ? reader_gone_.descriptor() : -1, .events = POLLIN}};
    ::poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) {
      carry(out.outer, false);
    } else if (watched[2].revents != 0) {
      out.outer = File();
    }
    if (watched[1].revents != 0) {
      carry(err.outer, true);
    }
  }
}

}  // namespace jobq::remote
