#include "workers/host/service_notifier.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>

#include "base/file.hpp"
#include "workers/host/kernel_text.hpp"

namespace jobq::workers {

ServiceNotifier::ServiceNotifier(const Environment& environment)
    : socket_(value_of(environment, "NOTIFY_SOCKET")) {
  if (socket_.starts_with('@')) {
    socket_.front() = '\0';
  }
  const std::chrono::microseconds period(
      leading_number(value_of(environment, "WATCHDOG_USEC")).value_or(0));
  const auto watched = leading_number(value_of(environment, "WATCHDOG_PID")).value_or(::getpid());
  if (!socket_.empty() && period.count() > 0 && watched == ::getpid()) {
    watchdog_interval_ = std::max(Millis(1), std::chrono::floor<Millis>(period / 2));
  }
}

void ServiceNotifier::ready() const {
  send("READY=1");
}

void ServiceNotifier::status(std::string_view line) const {
  // A second line would be read as another instruction.
  send("STATUS=" + std::string(line.substr(0, line.find_first_of("\r\n"))));
}

void ServiceNotifier::stopping(Millis longest) const {
  send("STOPPING=1\nEXTEND_TIMEOUT_USEC=" +
       std::to_string(std::chrono::microseconds(longest).count()));
}

void ServiceNotifier::alive() const {
  send("WATCHDOG=1");
}

void ServiceNotifier::send(std::string_view message) const {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket_.empty() || socket_.size() > sizeof address.sun_path) {
    return;
  }
  std::ranges::copy(socket_, address.sun_path);
  const File sender(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sender) {
    ::sendto(sender.descriptor(), message.data(), message.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + socket_.size()));
  }
}

}  // namespace jobq::workers
