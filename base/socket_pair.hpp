#pragma once

#include <sys/socket.h>

#include <array>

#include "base/file.hpp"

namespace jobq {

/// Two connected sockets, one of which is for a child process.
struct SocketPair {
  explicit SocketPair(int type = SOCK_STREAM) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw_errno("make", "a pair of sockets");
    }
    ours = File(ends[0]);
    theirs = File(ends[1]);
  }

  File ours;
  File theirs;
};

}  // namespace jobq
