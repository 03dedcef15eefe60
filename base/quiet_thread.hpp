#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace jobq {

/// A thread that takes no signals, so that they go where the program expects them.
template <typename Work>
std::jthread quiet_thread(Work work) {
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t all{};
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &previous);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous, nullptr); }
    sigset_t previous{};
  };
  const BlockedSignals inherited;
  return std::jthread(std::move(work));
}

}  // namespace jobq
