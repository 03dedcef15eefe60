#include "jobs/ml/ranks/endpoint.hpp"

#include <netdb.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "jobs/ml/error.hpp"

namespace jobq::ml {
namespace {

std::string last_error() {
  return std::generic_category().message(errno);
}

class Socket {
 public:
  Socket(int family, int type) : fd_(::socket(family, type | SOCK_CLOEXEC, 0)) {
    if (fd_ < 0) {
      throw Error("cannot open a socket: ", last_error());
    }
    // So that what is left of an earlier attempt's connections does not block the port.
    set(SO_REUSEADDR, 1);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() {
    if (fd_ >= 0) {
      ::close(fd_);
    }
  }

  void set(int option, const auto& value) const {
    ::setsockopt(fd_, SOL_SOCKET, option, &value, sizeof value);
  }
  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

}  // namespace

Endpoint::Endpoint(const std::string& host, std::uint16_t port) : port_(port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    throw Error("cannot find rank 0's host ", excerpt(host), ": ", ::gai_strerror(error),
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
  const Socket socket(storage_.ss_family, SOCK_DGRAM);
  Endpoint own = *this;
  if (::connect(socket.fd(), raw(), length_) < 0 ||
      ::getsockname(socket.fd(), reinterpret_cast<sockaddr*>(&own.storage_), &own.length_) < 0) {
    const std::string reason = last_error();
    throw Error("this host has no way to rank 0 at ", address(), ": ", reason);
  }
  return own.address();
}

int Endpoint::listen() const {
  Socket socket(storage_.ss_family, SOCK_STREAM);
  if (::bind(socket.fd(), raw(), length_) < 0 || ::listen(socket.fd(), SOMAXCONN) < 0) {
    const std::string reason = last_error();
    throw Error("rank 0 cannot listen at ", address(), " port ", port_, ": ", reason,
                "; MASTER_ADDR must be its host's own, and MASTER_PORT free");
  }
  return socket.release();
}

bool Endpoint::accepts_connections() const {
  const Socket socket(storage_.ss_family, SOCK_STREAM);
  socket.set(SO_SNDTIMEO, timeval{.tv_sec = 5});
  return ::connect(socket.fd(), raw(), length_) == 0;
}

const sockaddr* Endpoint::raw() const {
  return reinterpret_cast<const sockaddr*>(&storage_);
}

}  // namespace jobq::ml
