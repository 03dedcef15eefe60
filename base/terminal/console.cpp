#include "base/terminal/console.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/terminal/text.hpp"

namespace jobq {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// Returns errno, or 0.
int write_all(Stream stream, std::string_view bytes) noexcept {
  const int descriptor = static_cast<int>(stream);
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // Another program left the stream non-blocking.
      pollfd room{.fd = descriptor, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

void tell(Colour shade, std::string_view label, std::string_view message) {
  print_to_stderr(std::string(program_name()) + ": " + Screen::of(Stream::err).paint(shade, label) +
                  printable_lines(message) + '\n');
}

}  // namespace

bool is_terminal(Stream stream) {
  return ::isatty(static_cast<int>(stream)) == 1;
}

Screen Screen::of(Stream stream) {
  winsize size{};
  if (::ioctl(static_cast<int>(stream), TIOCGWINSZ, &size) != 0) {
    return {};
  }
  const bool capable = variable("TERM") != "dumb";
  return {.width = size.ws_col > 0 ? size.ws_col : 80,
          .colour = capable && variable("NO_COLOR").empty(),
          .redraws = capable};
}

std::string Screen::paint(Colour shade, std::string_view text) const {
  if (!colour || shade == Colour::plain || text.empty()) {
    return std::string(text);
  }
  return "\x1b[" + std::to_string(static_cast<int>(shade)) + 'm' + std::string(text) + "\x1b[0m";
}

void print(std::string_view bytes) {
  const int error = write_all(Stream::out, bytes);
  if (error == EPIPE) {
    throw OutputClosed();
  }
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot write to standard output");
  }
}

void require_open_output() {
  pollfd output{.fd = STDOUT_FILENO};
  if (::poll(&output, 1, 0) > 0) {  // Nothing was asked for, so it is an error or a hang-up.
    throw OutputClosed();
  }
}

void print_to_stderr(std::string_view bytes) noexcept {
  write_all(Stream::err, bytes);
}

void note(std::string_view message) {
  tell(Colour::plain, "", message);
}

void warn(std::string_view message) {
  tell(Colour::yellow, "warning: ", message);
}

void report_error(std::string_view message) {
  tell(Colour::red, "error: ", message);
}

std::string_view program_name() {
  return program_invocation_short_name;
}

}  // namespace jobq
