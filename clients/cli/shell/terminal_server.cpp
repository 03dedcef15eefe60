#include "clients/cli/shell/terminal_server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <stop_token>

#include "base/quiet_thread.hpp"
#include "base/subprocess.hpp"
#include "clients/cli/shell/awaited_signals.hpp"

namespace jobq::cli {
namespace {

/// A pseudo-terminal. One thread hears what is typed, and never blocks on a program that does not
/// read it, so that a cut is always noticed. Another calls the rest.
class ServedTerminal {
 public:
  explicit ServedTerminal(remote::Dialogue& dialogue)
      : dialogue_(dialogue), outer_(File::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK)) {
    ::unlockpt(outer_.descriptor());
    // It stays open, so that the terminal does not close before the program has ended.
    inner_ = File::open(::ptsname(outer_.descriptor()), O_RDWR | O_NOCTTY);
    termios settings{};
    ::tcgetattr(inner_.descriptor(), &settings);
    settings.c_iflag |= IUTF8;
    ::tcsetattr(inner_.descriptor(), TCSANOW, &settings);
  }

  Subprocess start(const std::function<int()>& program) {
    const auto in_child = [&] {
      outer_ = File();
      ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
      // A worker that was started in the background has them ignored.
      for (const int number : {SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU}) {
        std::signal(number, SIG_DFL);
      }
      return program();
    };
    const int inner = inner_.descriptor();
    return {
        in_child,
        {.descriptors = {inner, inner, inner}, .isolation = Subprocess::Isolation::own_session}};
  }

  void hear_once() {
    const auto [typed, keys] = dialogue_.expect<remote::Typed>();
    if (std::cmp_not_equal(typed.width, size_.ws_col) ||
        std::cmp_not_equal(typed.height, size_.ws_row)) {
      size_ = {.ws_row = static_cast<unsigned short>(typed.height),
               .ws_col = static_cast<unsigned short>(typed.width)};
      ::ioctl(outer_.descriptor(), TIOCSWINSZ, &size_);
    }
    const std::scoped_lock lock(mutex_);
    unread_keys_ += keys;
    has_news_.raise();
  }

  void hear_until_cut() {
    try {
      while (true) {
        hear_once();
      }
    } catch (const protocol::PipeError&) {
      dialogue_.hang_up();
      is_cut_.raise();
    }
  }

  /// Carries bytes both ways until `interruption` is readable.
  void relay_until(int interruption) {
    while (true) {
      const short events = pass_keys() ? POLLIN : POLLIN | POLLOUT;
      std::array watched{pollfd{.fd = interruption, .events = POLLIN},
                         pollfd{.fd = is_cut_.descriptor(), .events = POLLIN},
                         pollfd{.fd = has_news_.descriptor(), .events = POLLIN},
                         pollfd{.fd = outer_.descriptor(), .events = events}};
      ::poll(watched.data(), watched.size(), -1);
      if (watched[0].revents != 0) {
        return;
      }
      if (watched[1].revents != 0) {
        throw protocol::PipeError("the user's terminal was closed or cut off");
      }
      pass_output();
    }
  }

  /// What the program has left. Its background jobs may never stop printing.
  void pass_last_output() {
    constexpr std::size_t more_than_a_terminal_holds = 128 << 10;
    for (std::size_t passed = 0, count = 1; count > 0 && passed < more_than_a_terminal_holds;) {
      count = pass_output();
      passed += count;
    }
  }

 private:
  /// False if some must wait for room.
  bool pass_keys() {
    const std::scoped_lock lock(mutex_);
    has_news_.lower();
    if (const ssize_t count =
            ::write(outer_.descriptor(), unread_keys_.data(), unread_keys_.size());
        count > 0) {
      unread_keys_.erase(0, static_cast<std::size_t>(count));
    }
    return unread_keys_.empty();
  }

  std::size_t pass_output() {
    std::array<char, 4096> bytes{};
    const auto count = static_cast<std::size_t>(
        std::max<ssize_t>(::read(outer_.descriptor(), bytes.data(), bytes.size()), 0));
    if (count > 0) {
      dialogue_.say(remote::Output{}, {bytes.data(), count});
    }
    return count;
  }

  remote::Dialogue& dialogue_;
  File outer_;
  File inner_;
  winsize size_{};
  Flag is_cut_;
  Flag has_news_;
  std::mutex mutex_;
  std::string unread_keys_;
};

}  // namespace

remote::Exit serve_terminal(remote::Dialogue& dialogue, const std::function<int()>& program) {
  const AwaitedSignals children{SIGCHLD};
  ServedTerminal terminal(dialogue);
  dialogue.say(remote::Ready{});
  terminal.hear_once();  // The program must find the right size.
  const Subprocess child = terminal.start(program);
  const std::jthread hearing = quiet_thread([&](const std::stop_token& token) {
    const std::stop_callback wake(token, [&] { dialogue.hang_up(); });
    terminal.hear_until_cut();
  });
  while (true) {
    terminal.relay_until(children.descriptor());
    static_cast<void>(children.take());
    if (const std::optional<Subprocess::End> end = child.wait(Millis(0))) {
      terminal.pass_last_output();
      const remote::Exit exit{.status = end->status, .signal = end->signal};
      dialogue.say(exit);
      return exit;
    }
  }
}

}  // namespace jobq::cli
