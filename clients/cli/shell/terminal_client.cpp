#include "clients/cli/shell/terminal_client.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <stop_token>

#include "base/errors.hpp"
#include "base/quiet_thread.hpp"
#include "base/terminal/console.hpp"
#include "clients/cli/shell/awaited_signals.hpp"
#include "clients/cli/shell/clean_up_process.hpp"

namespace jobq::cli {
namespace {

// What an editor that was cut off has left on: the alternate screen, colours, a hidden cursor, no
// wrapping, marks round what is pasted, reports of the mouse and the focus, and the keypad's codes.
// The cursor is saved first, since leaving the alternate screen moves it to where it was saved.
constexpr std::string_view usual_modes =
    "\x1b"
    "7\x1b[?1049l\x1b[0m\x1b[?25h\x1b[?7h\x1b[?2004l\x1b[?1000;1002;1003;1004;1006l\x1b[?1l\x1b>"
    "\r\n";

termios current_settings() {
  termios settings{};
  ::tcgetattr(STDIN_FILENO, &settings);
  return settings;
}

termios foreground_settings() {
  // In the background this stops us, until the user's shell has put away its own settings.
  ::tcdrain(STDIN_FILENO);
  return current_settings();
}

class RawTerminal {
 public:
  RawTerminal()
      : original_(foreground_settings()),
        restorer_([this](const std::string& told) { restore_in_child(!told.empty()); }) {
    make_raw();
  }

  void make_raw() const {
    const termios raw = raw_settings();
    ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }

  /// The program has ended by itself, and so has switched off what it switched on.
  void leave_modes() const { restorer_.tell("ended"); }

  void restore_now() const { restorer_.run_now(); }

 private:
  [[nodiscard]] termios raw_settings() const {
    termios raw = original_;
    ::cfmakeraw(&raw);
    return raw;
  }

  void restore_in_child(bool leaves_modes) const {
    ::alarm(2);  // Nobody may be reading the terminal.
    // After a SIGKILL, the user's shell may have been quicker, and have made its own settings.
    if (current_settings().c_lflag == raw_settings().c_lflag) {
      ::tcsetattr(STDIN_FILENO, TCSANOW, &original_);
    }
    if (!leaves_modes) {
      [[maybe_unused]] const ssize_t written =
          ::write(STDOUT_FILENO, usual_modes.data(), usual_modes.size());
    }
  }

  termios original_;
  CleanUpProcess restorer_;
};

remote::Typed with_current_size() {
  winsize size{};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return {.width = size.ws_col, .height = size.ws_row};
}

void send_typed(remote::Dialogue& dialogue, std::string_view keys) {
  try {
    dialogue.say(with_current_size(), keys);
  } catch (const protocol::PipeError&) {  // NOLINT(bugprone-empty-catch)
    // The program may have ended, and its last words may be waiting to be read.
  }
}

/// Until `stop` is raised, or the terminal is closed.
void forward_keys(remote::Dialogue& dialogue, const RawTerminal& terminal,
                  const AwaitedSignals& signals, const Flag& stop) {
  std::array<char, 4096> keys{};
  for (ssize_t count = 0;;) {
    send_typed(dialogue, {keys.data(), static_cast<std::size_t>(std::exchange(count, 0))});
    std::array watched{pollfd{.fd = STDIN_FILENO, .events = POLLIN},
                       pollfd{.fd = signals.descriptor(), .events = POLLIN},
                       pollfd{.fd = stop.descriptor(), .events = POLLIN}};
    ::poll(watched.data(), watched.size(), -1);
    if (const int number = signals.take(); number == SIGCONT) {
      terminal.make_raw();
    } else if (number != 0 && number != SIGWINCH) {
      terminal.restore_now();
      die_by(number);
    }
    if (watched[2].revents != 0) {
      return;
    }
    if (watched[0].revents != 0) {
      count = ::read(STDIN_FILENO, keys.data(), keys.size());
      if (count <= 0) {
        dialogue.hang_up();
        return;
      }
    }
  }
}

}  // namespace

void require_terminal_for_shell() {
  if (!is_terminal(Stream::out) || ::isatty(STDIN_FILENO) != 1) {
    throw UsageError(std::string("'jq shell' needs a terminal, and its ") +
                     (is_terminal(Stream::out) ? "input" : "output") +
                     " is none; in a script use 'jq run', and over SSH use 'ssh -t'");
  }
}

remote::Exit attach_terminal(remote::Dialogue& dialogue) {
  // Until the other end is there, Ctrl-C must act here.
  dialogue.expect<remote::Ready>();
  const AwaitedSignals signals{SIGWINCH, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  const RawTerminal terminal;
  const Flag stop;
  const std::jthread typing = quiet_thread([&](const std::stop_token& token) {
    const std::stop_callback wake(token, [&] {
      stop.raise();
      dialogue.hang_up();
    });
    forward_keys(dialogue, terminal, signals, stop);
  });
  while (true) {
    const auto [message, bytes] = dialogue.hear();
    if (const auto* exit = std::get_if<remote::Exit>(&message)) {
      if (exit->signal == 0) {
        terminal.leave_modes();
      }
      return *exit;
    }
    print(bytes);
  }
}

}  // namespace jobq::cli
