#include "workers/keeper/orders.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace jobq::workers {

void KeeperChannel::send(const KeeperMessage& message) const {
  const std::string bytes = encode(message);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(descriptor(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) {
      return;
    }
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
}

std::optional<KeeperMessage> KeeperChannel::receive() {
  std::array<char, 16384> buffer{};
  std::optional<KeeperMessage> message = decode(received_);
  while (!message && !closed_) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::recv(descriptor(), buffer.data(), buffer.size(), MSG_DONTWAIT));
    if (count <= 0) {
      closed_ = count == 0 || errno != EAGAIN;
      break;
    }
    received_.append(buffer.data(), static_cast<std::size_t>(count));
    message = decode(received_);
  }
  return message;
}

}  // namespace jobq::workers
