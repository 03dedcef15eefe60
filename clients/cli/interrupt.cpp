#include "clients/cli/interrupt.hpp"

#include <unistd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "base/terminal/console.hpp"

namespace jobq::cli {
namespace {

sigset_t only_sigint() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGINT);
  return signals;
}

void mask_sigint(int how) {
  const sigset_t signals = only_sigint();
  ::pthread_sigmask(how, &signals, nullptr);
}

void end_by_sigint() {
  mask_sigint(SIG_UNBLOCK);
  ::raise(SIGINT);
}

}  // namespace

Interrupt::Interrupt(std::function<void()> respond) {
  if (struct sigaction action{};
      ::sigaction(SIGINT, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) {
    return;
  }
  mask_sigint(SIG_BLOCK);
  std::thread([has_come = has_come_, respond = std::move(respond)] {
    const sigset_t signals = only_sigint();
    int signal = 0;
    ::sigwait(&signals, &signal);
    *has_come = true;
    mask_sigint(SIG_UNBLOCK);
    try {
      respond();
    } catch (const std::exception& error) {
      report_error(error.what());
      end_by_sigint();
    }
    // The second Ctrl-C needs a thread that does not block it.
    while (true) {
      ::pause();
    }
  }).detach();
}

void Interrupt::pass_on() const {
  if (*has_come_) {
    end_by_sigint();
  }
}

}  // namespace jobq::cli
