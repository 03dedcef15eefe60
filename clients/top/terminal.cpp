#include "clients/top/terminal.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <initializer_list>

#include "base/errors.hpp"
#include "base/terminal/console.hpp"

namespace jobq::top {
namespace {

// The alternate screen, no cursor, no wrapping, and marks round what is pasted; and the reverse.
constexpr std::string_view entering = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";
constexpr std::string_view leaving = "\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";

// For the signal handler.
termios original{};
volatile std::sig_atomic_t is_taken = 0;

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set{};
  sigemptyset(&set);
  for (const int number : signals) {
    sigaddset(&set, number);
  }
  return set;
}

void take() {
  // In the background this stops us, until the shell has put away its own settings.
  ::tcdrain(STDIN_FILENO);
  if (is_taken == 0) {
    ::tcgetattr(STDIN_FILENO, &original);
  }
  termios raw = original;
  raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | IEXTEN);
  raw.c_iflag &= ~static_cast<tcflag_t>(IXON);
  raw.c_cc[VMIN] = 1;
  raw.c_cc[VTIME] = 0;
  is_taken = 1;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  print(entering);
}

void give_back() noexcept {
  if (is_taken != 0) {
    [[maybe_unused]] const ssize_t written = ::write(STDOUT_FILENO, leaving.data(), leaving.size());
    ::tcsetattr(STDIN_FILENO, TCSANOW, &original);
    is_taken = 0;
  }
}

void give_back_and_die(int number) {
  give_back();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void catch_fatal_signals() {
  struct sigaction action{};
  action.sa_handler = give_back_and_die;
  sigfillset(&action.sa_mask);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
                           SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    ::sigaction(number, &action, nullptr);
  }
}

void suspend() {
  give_back();
  const sigset_t stop = set_of({SIGTSTP});
  std::raise(SIGTSTP);
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

Size current_size() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_col == 0 || size.ws_row == 0 ? Size() : Size{size.ws_col, size.ws_row};
}

bool is_readable(int descriptor, Millis limit) {
  pollfd watched{.fd = descriptor, .events = POLLIN};
  return ::poll(&watched, 1, static_cast<int>(limit.count())) > 0;
}

}  // namespace

void require_terminal() {
  if (!is_terminal(Stream::out) || ::isatty(STDIN_FILENO) != 1) {
    throw UsageError(std::string("'jq top' needs a terminal, and its ") +
                     (is_terminal(Stream::out) ? "input" : "output") +
                     " is none; in a script use 'jq list', and over SSH use 'ssh -t'");
  }
  if (!Screen::of(Stream::out).redraws) {
    throw UsageError("'jq top' cannot draw on a terminal with TERM=dumb; use 'jq list'");
  }
}

Terminal::Terminal() : news_(::epoll_create1(EPOLL_CLOEXEC)) {
  // Taken between two refreshes, so that Ctrl-Z never stops us inside a transaction.
  const sigset_t awaited = set_of({SIGTSTP, SIGCONT, SIGWINCH});
  ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  signals_ = File(::signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK));
  for (const int source : {signals_.descriptor(), STDIN_FILENO}) {
    epoll_event event{.events = EPOLLIN};
    if (::epoll_ctl(descriptor(), EPOLL_CTL_ADD, source, &event) != 0) {
      throw_errno("watch", "the terminal");
    }
  }
  catch_fatal_signals();
  take();
}

Terminal::~Terminal() {
  give_back();
}

std::optional<Input> Terminal::await(Millis limit) {
  Input input;
  is_readable(descriptor(), limit);
  bool was_stopped = false;
  for (signalfd_siginfo info{}; ::read(signals_.descriptor(), &info, sizeof(info)) > 0;) {
    if (info.ssi_signo == SIGTSTP) {
      suspend();
    }
    was_stopped = was_stopped || info.ssi_signo != SIGWINCH;
    input.needs_redraw = true;
  }
  if (was_stopped) {
    take();
  }
  if (is_readable(STDIN_FILENO, Millis(0))) {
    std::array<char, 4096> bytes{};
    const ssize_t count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
      return std::nullopt;
    }
    input.typed.assign(bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  input.size = current_size();
  return input;
}

void Terminal::show(std::string_view bytes) {
  print(bytes);
}

}  // namespace jobq::top
