#include "provisioners/reconcile/wakeup.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <vector>

#include "workers/stop_signals.hpp"

namespace jobq::provisioners {
namespace {

// NOLINTNEXTLINE(*-avoid-non-const-global-variables): a signal handler can reach nothing else.
std::atomic<bool> stop_requested = false;

}  // namespace

bool Wakeup::wait(Millis limit, std::span<const storage::BellListener> bells) const {
  std::vector<pollfd> watched{{.fd = flag_->descriptor(), .events = POLLIN}};
  for (const storage::BellListener& bell : bells) {
    watched.push_back({.fd = bell.file().descriptor(), .events = POLLIN});
  }
  ::poll(watched.data(), watched.size(), static_cast<int>(std::max(limit, Millis(0)).count()));
  for (const storage::BellListener& bell : bells) {
    bell.clear();
  }
  eventfd_t count = 0;
  return ::eventfd_read(flag_->descriptor(), &count) == 0;
}

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { stop_requested = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : workers::stop_signals()) {
    ::sigaction(signal, &action, nullptr);
  }
}

bool is_stop_requested() {
  return stop_requested;
}

}  // namespace jobq::provisioners
