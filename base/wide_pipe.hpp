#pragma once

#include <fcntl.h>
#include <sys/socket.h>

namespace jobq {

/// Lets a pipe or a socket hold more, where the system allows. With the usual sizes, the processes
/// along a transfer take turns instead of working side by side.
inline void widen(int descriptor) {
  constexpr int bytes = 1 << 20;
  if (::fcntl(descriptor, F_SETPIPE_SZ, bytes) < 0) {
    ::setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
  }
}

}  // namespace jobq
