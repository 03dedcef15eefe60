#include "workers/ssh/dial.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <memory>
#include <system_error>

#include "base/errors.hpp"
#include "base/socket_pair.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"

namespace jobq::ssh {
namespace {

File start_proxy(const std::vector<std::string>& command) {
  SocketPair sockets;
  const int socket = sockets.theirs.descriptor();
  // Stuck on a dead network, it would not notice that its stdin has closed.
  Subprocess(command, {.descriptors = {socket, socket}, .orphan_signal = SIGTERM}).release();
  return std::move(sockets.ours);
}

/// Returns errno, or 0.
int connect_within(const File& socket, const addrinfo& address, Millis limit) {
  if (::connect(socket.descriptor(), address.ai_addr, address.ai_addrlen) != 0 &&
      errno != EINPROGRESS) {
    return errno;
  }
  pollfd connected{.fd = socket.descriptor(), .events = POLLOUT};
  if (::poll(&connected, 1, static_cast<int>(limit.count())) <= 0) {
    return ETIMEDOUT;
  }
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

File connect_directly(const Settings& settings) {
  const std::string port = std::to_string(settings.port);
  const addrinfo wanted{.ai_family = settings.address_family, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(settings.host.c_str(), port.c_str(), &wanted, &first)) {
    throw UserError("cannot find the host " + quote(settings.host) + " (" + ::gai_strerror(error) +
                    "); check its name, or give it a HostName in ~/.ssh/config");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(first, ::freeaddrinfo);

  int error = 0;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    File socket(::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    error = socket ? connect_within(socket, *address, settings.connect_timeout) : errno;
    if (error == 0) {
      // Otherwise a short message can wait 40 ms for the acknowledgement of the one before.
      const int on = 1;
      ::setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      return socket;
    }
  }
  throw UserError("cannot connect to " + settings.host + " port " + port + ": " +
                  std::generic_category().message(error) + "; check that '" + settings.by_hand +
                  "' works");
}

}  // namespace

File dial(const Settings& settings) {
  return settings.proxy.empty() ? connect_directly(settings) : start_proxy(settings.proxy);
}

}  // namespace jobq::ssh
