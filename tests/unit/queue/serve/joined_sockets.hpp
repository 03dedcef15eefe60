#pragma once

#include <sys/socket.h>

#include <array>
#include <csignal>
#include <memory>

#include "queue/protocol/channel.hpp"

namespace jobq::serve {

struct JoinedSockets {
  JoinedSockets() {
    std::signal(SIGPIPE, SIG_IGN);
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    near = File(ends[0]);
    far = File(ends[1]);
  }

  File near;
  File far;
};

inline std::unique_ptr<protocol::Channel> channel_on(const File& socket,
                                                     Millis silence = std::chrono::minutes(2)) {
  return std::make_unique<protocol::Channel>(protocol::duplicate(socket.descriptor()),
                                             protocol::duplicate(socket.descriptor()), silence);
}

}  // namespace jobq::serve
