#include "workers/stop_signals.hpp"

#include <csignal>

namespace jobq::workers {

std::vector<int> stop_signals() {
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler == SIG_IGN) {
    return {SIGTERM, SIGINT};
  }
  return {SIGTERM, SIGINT, SIGHUP};
}

void defer_stop_signals(bool deferred) {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int signal : stop_signals()) {
    sigaddset(&signals, signal);
  }
  pthread_sigmask(deferred ? SIG_BLOCK : SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace jobq::workers
