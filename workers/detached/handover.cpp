#include "workers/detached/handover.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <format>
#include <stdexcept>

namespace jobq::workers {
namespace {

using Descriptors = std::array<int, 2>;

File new_socket(int flags) {
  File socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!socket) {
    throw_errno("make", "a socket");
  }
  return socket;
}

/// Calls bind or connect. An address holds only 107 bytes, so it goes by way of the open folder.
bool address(const File& socket, const fs::path& path, decltype(::connect) call) {
  const File folder = File::open_if_exists(path.parent_path(), O_PATH | O_DIRECTORY);
  sockaddr_un name{.sun_family = AF_UNIX};
  std::format("/proc/self/fd/{}/{}", folder.descriptor(), path.filename().string())
      .copy(std::data(name.sun_path), sizeof(name.sun_path) - 1);
  return call(socket.descriptor(), reinterpret_cast<const sockaddr*>(&name), sizeof(name)) == 0;
}

/// One byte, with room for the descriptors.
struct Envelope {
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  char byte = 0;
  iovec content{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control{};
  msghdr message{.msg_iov = &content,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

}  // namespace

File listen_at(const fs::path& socket) {
  File listener = new_socket(SOCK_NONBLOCK);
  fs::remove(socket);
  // Whoever connects is taken for the queue, so it is private before it listens.
  if (!address(listener, socket, ::bind) || ::chmod(socket.c_str(), S_IRUSR | S_IWUSR) != 0 ||
      ::listen(listener.descriptor(), SOMAXCONN) != 0) {
    throw_errno("listen at", socket);
  }
  return listener;
}

File hand_over(const fs::path& socket, int in, int out) {
  File taker = new_socket(0);
  if (!address(taker, socket, ::connect)) {
    if (errno != ENOENT && errno != ECONNREFUSED) {
      throw_errno("connect to", socket);
    }
    return {};
  }
  Envelope envelope;
  const Descriptors descriptors{in, out};
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof(descriptors));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), sizeof(descriptors));
  return ::sendmsg(taker.descriptor(), &envelope.message, MSG_NOSIGNAL) == 1 ? std::move(taker)
                                                                             : File();
}

Handover accept_handover(const File& listener) {
  File giver(::accept4(listener.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
  const timeval patience{.tv_sec = 10};
  ::setsockopt(giver.descriptor(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  Envelope envelope;
  const bool has_come = ::recvmsg(giver.descriptor(), &envelope.message, MSG_CMSG_CLOEXEC) == 1;
  const cmsghdr* header = has_come ? CMSG_FIRSTHDR(&envelope.message) : nullptr;
  Descriptors descriptors{};
  if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof(descriptors))) {
    throw std::runtime_error("'jq pool run' has not attached");
  }
  std::memcpy(descriptors.data(), CMSG_DATA(header), sizeof(descriptors));
  return {.giver = std::move(giver), .in = File(descriptors[0]), .out = File(descriptors[1])};
}

}  // namespace jobq::workers
