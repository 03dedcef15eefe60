#include "jobs/ml/ranks/endpoint.hpp"

#include <netdb.h>
#include <sys/time.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/file.hpp"
#include "base/text.hpp"
#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

std::string last_error() {
  return std::generic_category().message(errno);
}

void set_option(const File& socket, int option, const auto& value) {
  ::setsockopt(socket.descriptor(), SOL_SOCKET, option, &value, sizeof value);
}

File open_socket(int family, int type) {
  File socket(::socket(family, type | SOCK_CLOEXEC, 0));
  if (!socket) {
    throw Error("cannot open a socket: ", last_error());
  }
  // So that what is left of an earlier attempt's connections does not block the port.
  set_option(socket, SO_REUSEADDR, 1);
  return socket;
}

}  // namespace

Endpoint::Endpoint(const std::string& host, std::uint16_t port) : port_(port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    throw Error("cannot find rank 0's host ", quote(host), ": ", ::gai_strerror(error),
                "; MASTER_ADDR must be a name or an address that all ranks know");
  }
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) {
    chosen = chosen->ai_next;
  }
  length_ = chosen->ai_addrlen;
  std::memcpy(&storage_, chosen->ai_addr, length_);
  ::freeaddrinfo(found);
}

std::string Endpoint::address() const {
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(raw(), length_, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

bool Endpoint::is_loopback() const {
  return address().starts_with("127.") || address() == "::1";
}

std::string Endpoint::own_address() const {
  const File socket = open_socket(storage_.ss_family, SOCK_DGRAM);
  Endpoint own = *this;
  if (::connect(socket.descriptor(), raw(), length_) < 0 ||
      ::getsockname(socket.descriptor(), reinterpret_cast<sockaddr*>(&own.storage_), &own.length_) <
          0) {
    const std::string reason = last_error();
    throw Error("this host has no way to rank 0 at ", address(), ": ", reason);
  }
  return own.address();
}

int Endpoint::listen() const {
  File socket = open_socket(storage_.ss_family, SOCK_STREAM);
  if (::bind(socket.descriptor(), raw(), length_) < 0 ||
      ::listen(socket.descriptor(), SOMAXCONN) < 0) {
    const std::string reason = last_error();
    throw Error("rank 0 cannot listen at ", address(), " port ", port_, ": ", reason,
                "; MASTER_ADDR must be its host's own, and MASTER_PORT free");
  }
  return socket.release();
}

bool Endpoint::accepts_connections() const {
  const File socket = open_socket(storage_.ss_family, SOCK_STREAM);
  set_option(socket, SO_SNDTIMEO, timeval{.tv_sec = 5});
  return ::connect(socket.descriptor(), raw(), length_) == 0;
}

const sockaddr* Endpoint::raw() const {
  return reinterpret_cast<const sockaddr*>(&storage_);
}

}  // namespace jobq::ml
