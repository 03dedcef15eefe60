#pragma once

#include <string>

#include "base/file.hpp"

namespace jobq::workers {

/// A TCP port that was free, and that no other worker on this host hands out while this lives.
struct ReservedPort {
  int port = 0;
  File lock;
};

/// The port itself is left unbound, so that a task can bind it in any way. It is below the range
/// that the kernel picks from. Throws std::system_error if none is free.
ReservedPort reserve_port();

/// The address by which other hosts most likely reach this one. Nothing is sent to find it.
std::string host_address();

/// The name of the interface that has `address`. If none has, as behind a NAT, or if `peer` could
/// not reach it there, the one that leads to `peer`. Empty if that is unknown too.
std::string interface_for(const std::string& address, const std::string& peer);

}  // namespace jobq::workers
