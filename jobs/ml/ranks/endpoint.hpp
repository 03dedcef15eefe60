#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>

namespace jobq::ml {

/// An IP address with a TCP port. The functions throw Error.
class Endpoint {
 public:
  /// Looks `host` up, preferring IPv4, as all ranks must use one family.
  Endpoint(const std::string& host, std::uint16_t port);

  /// In digits, without the port.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] bool is_loopback() const;

  /// The address of the interface by which this host reaches the endpoint. Nothing is sent.
  [[nodiscard]] std::string own_address() const;

  /// Returns a socket, for the caller to close.
  [[nodiscard]] int listen() const;

  [[nodiscard]] bool accepts_connections() const;

 private:
  [[nodiscard]] const sockaddr* raw() const;

  sockaddr_storage storage_{};
  socklen_t length_ = 0;
  std::uint16_t port_;
};

}  // namespace jobq::ml
