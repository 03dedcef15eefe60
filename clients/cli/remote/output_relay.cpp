#include "clients/cli/remote/output_relay.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace jobq::cli::remote {

OutputRelay::OutputRelay(const Run& run)
    : has_one_stream_(run.has_one_stream),
      streams_{open(run.widths.out), has_one_stream_ ? RelayedStream() : open(run.widths.err)} {
  resize(run.widths);
}

OutputRelay::RelayedStream OutputRelay::open(int width) {
  // A host that has no terminals to give still serves, with plain output.
  if (File outer(width > 0 ? ::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC) : -1); outer) {
    ::unlockpt(outer.descriptor());
    File inner = File::open(::ptsname(outer.descriptor()), O_RDWR | O_NOCTTY);
    termios settings{};
    ::tcgetattr(inner.descriptor(), &settings);
    ::cfmakeraw(&settings);  // The caller's terminal adds the carriage returns.
    ::tcsetattr(inner.descriptor(), TCSANOW, &settings);
    File terminal = protocol::duplicate(outer.descriptor());
    return {.outer = std::move(outer), .inner = std::move(inner), .terminal = std::move(terminal)};
  }
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw_errno("make", "a pipe");
  }
  return {.outer = File(ends[0]), .inner = File(ends[1])};
}

void OutputRelay::close_outer_ends() {
  for (RelayedStream& stream : streams_) {
    stream.outer = File();
    stream.terminal = File();
  }
}

void OutputRelay::resize(const Widths& widths) const {
  for (const auto& [stream, width] :
       {std::pair{&streams_.front(), widths.out}, {&streams_.back(), widths.err}}) {
    if (stream->terminal) {
      const winsize size{.ws_row = 24, .ws_col = static_cast<unsigned short>(width)};
      ::ioctl(stream->terminal.descriptor(), TIOCSWINSZ, &size);
    }
  }
}

void OutputRelay::forward(Dialogue& dialogue) {
  auto& [out, err] = streams_;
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

}  // namespace jobq::cli::remote
