#pragma once

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

#include "base/file.hpp"

namespace jobq::cli {

/// While it lives, these signals are blocked in this thread, and wait to be taken.
class AwaitedSignals {
 public:
  AwaitedSignals(std::initializer_list<int> numbers) {
    sigset_t set{};
    sigemptyset(&set);
    for (const int number : numbers) {
      sigaddset(&set, number);
    }
    pending_ = File(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!pending_) {
      throw_errno("watch", "signals");
    }
    ::pthread_sigmask(SIG_BLOCK, &set, &previous_);
  }
  AwaitedSignals(const AwaitedSignals&) = delete;
  AwaitedSignals& operator=(const AwaitedSignals&) = delete;
  ~AwaitedSignals() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  /// Readable while one is pending.
  [[nodiscard]] int descriptor() const { return pending_.descriptor(); }

  /// 0 if none is pending.
  [[nodiscard]] int take() const {
    signalfd_siginfo info{};
    return ::read(descriptor(), &info, sizeof(info)) > 0 ? static_cast<int>(info.ssi_signo) : 0;
  }

 private:
  File pending_;
  sigset_t previous_{};
};

/// Ends the process as that signal does by default, from any thread.
inline void die_by(int number) {
  std::signal(number, SIG_DFL);
  sigset_t none{};
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::raise(number);
}

}  // namespace jobq::cli
