#include "workers/host/network.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <sstream>
#include <vector>

namespace jobq::workers {
namespace {

constexpr int first_port = 20000;
constexpr int ports = 9000;

bool bind_to(const File& socket, const auto& address) {
  return socket && ::bind(socket.descriptor(), reinterpret_cast<const sockaddr*>(&address),
                          sizeof(address)) == 0;
}

bool is_free(int port) {
  const sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port)};
  if (!bind_to(File(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)), four)) {
    return false;
  }
  const sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(port)};
  return bind_to(File(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)), six) ||
         errno != EADDRINUSE;
}

/// An abstract socket's name has the same reach as a port, and goes with its process.
File lock_port(int port) {
  sockaddr_un name{.sun_family = AF_UNIX};
  ("jobq-port-" + std::to_string(port)).copy(&name.sun_path[1], sizeof(name.sun_path) - 1);
  File lock(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return bind_to(lock, name) ? std::move(lock) : File();
}

std::string numeric(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
  return text.data();
}

/// Our own address on the way to `peer`. Connecting a datagram socket sends nothing.
std::string source_towards(const std::string& peer) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(peer.c_str(), "9", &hints, &found) != 0) {
    return "";
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(found, ::freeaddrinfo);
  const File socket(::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage own{};
  socklen_t size = sizeof(own);
  auto* const source = reinterpret_cast<sockaddr*>(&own);
  return socket && ::connect(socket.descriptor(), found->ai_addr, found->ai_addrlen) == 0 &&
                 ::getsockname(socket.descriptor(), source, &size) == 0
             ? numeric(source)
             : "";
}

struct Interface {
  std::string name;
  std::string address;
  bool is_running_ipv4 = false;
};

/// One for each address, but for the loopback's.
std::vector<Interface> interfaces() {
  ifaddrs* first = nullptr;
  ::getifaddrs(&first);
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, ::freeifaddrs);
  std::vector<Interface> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && (entry->ifa_flags & IFF_LOOPBACK) == 0) {
      found.push_back({.name = entry->ifa_name,
                       .address = numeric(entry->ifa_addr),
                       .is_running_ipv4 = entry->ifa_addr->sa_family == AF_INET &&
                                          (entry->ifa_flags & IFF_RUNNING) != 0});
    }
  }
  return found;
}

/// Empty if it is the loopback's, or no interface's.
std::string interface_with(const std::string& address) {
  const std::vector<Interface> all = interfaces();
  const auto found = std::ranges::find(all, address, &Interface::address);
  return address.empty() || found == all.end() ? "" : found->name;
}

std::string default_route_interface() {
  std::istringstream routes(read_file("/proc/net/route").value_or(""));
  std::string name;
  std::string destination;
  for (std::string rest; routes >> name >> destination && std::getline(routes, rest);) {
    if (destination == "00000000") {
      return name;
    }
  }
  return "";
}

}  // namespace

ReservedPort reserve_port() {
  const int offset = static_cast<int>(std::random_device()() % ports);
  for (int tried = 0; tried < ports; ++tried) {
    const int port = first_port + (offset + tried) % ports;
    if (File lock = lock_port(port); lock && is_free(port)) {
      return {.port = port, .lock = std::move(lock)};
    }
  }
  throw_errno("find a free port for", "MASTER_PORT");
}

std::string host_address() {
  std::vector<Interface> usable = interfaces();
  std::erase_if(usable, [](const Interface& interface) { return !interface.is_running_ipv4; });
  if (usable.empty()) {
    return "127.0.0.1";
  }
  const auto preferred = std::ranges::find(usable, default_route_interface(), &Interface::name);
  return (preferred == usable.end() ? usable.front() : *preferred).address;
}

std::string interface_for(const std::string& address, const std::string& peer) {
  if (peer.starts_with("127.") || peer == "::1" || peer == "localhost") {
    return "lo";
  }
  const std::string name = interface_with(address);
  return name.empty() ? interface_with(source_towards(peer)) : name;
}

}  // namespace jobq::workers
