#include "workers/ssh/session.hpp"

#include <malloc.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "workers/ssh/openssh.hpp"

namespace jobq::ssh {
namespace {

// libssh2 1.11.1 has memory faults, within a server's reach, in its code for ChaCha20-Poly1305,
// AES-GCM and encrypt-then-MAC.
constexpr const char* ciphers = "aes128-ctr,aes256-ctr";
constexpr const char* macs = "hmac-sha2-256,hmac-sha2-512";
constexpr const char* key_exchanges =
    "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,"
    "ecdh-sha2-nistp521,diffie-hellman-group16-sha512,diffie-hellman-group14-sha256";

/// The MAC takes most of a transfer's time, and SHA-256 is the quicker only with its instructions.
const char* macs_by_speed() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("sha")) {
    return "hmac-sha2-512,hmac-sha2-256";
  }
#endif
  return macs;
}

ssize_t give_no_more(int, void*, std::size_t, int, void**) {
  return -ECONNRESET;
}

}  // namespace

Session::Session(File socket, const Settings& settings)
    : socket_(std::move(socket)),
      settings_(settings),
      patience_(settings.connect_timeout),
      session_(libssh2_session_init_ex(nullptr, release, nullptr, this)) {
  if (session_ == nullptr) {
    throw UserError("cannot set up libssh2");
  }
  libssh2_session_set_blocking(session_, 0);
  libssh2_session_callback_set2(session_, LIBSSH2_CALLBACK_RECV,
                                reinterpret_cast<libssh2_cb_generic*>(give));
  libssh2_session_callback_set2(session_, LIBSSH2_CALLBACK_SEND,
                                reinterpret_cast<libssh2_cb_generic*>(take));
}

Session::~Session() {
  libssh2_session_disconnect(session_, "done");
  flush();
  // Or it would wait for the host to close an open channel, and free nothing.
  libssh2_session_callback_set2(session_, LIBSSH2_CALLBACK_RECV,
                                reinterpret_cast<libssh2_cb_generic*>(give_no_more));
  libssh2_session_free(session_);
}

void Session::shake_hands(const std::string& host_key_algorithms) {
  for (const auto& [method, allowed] : {std::pair{LIBSSH2_METHOD_KEX, key_exchanges},
                                        {LIBSSH2_METHOD_HOSTKEY, host_key_algorithms.c_str()},
                                        {LIBSSH2_METHOD_CRYPT_CS, ciphers},
                                        {LIBSSH2_METHOD_CRYPT_SC, ciphers},
                                        {LIBSSH2_METHOD_MAC_CS, macs_by_speed()},
                                        {LIBSSH2_METHOD_MAC_SC, macs_by_speed()}}) {
    if (libssh2_session_method_pref(session_, method, allowed) != 0) {
      throw UserError("cannot set up libssh2: " + last_error());
    }
  }
  if (finish([&] { return libssh2_session_handshake(session_, socket_.descriptor()); }) != 0) {
    throw NeedsOpenssh("libssh2 cannot agree with " + settings_.name +
                       " on a key exchange, a type of host key, a cipher and a MAC (" +
                       last_error() + ")");
  }
  // A login may wait for a directory service or a home folder.
  patience_ = std::max(patience_, settings_.alive_interval * (settings_.alive_count + 1));
}

int Session::finish(const std::function<int()>& call) {
  const std::string advice = "; check that '" + settings_.by_hand + "' works";
  const Millis deadline = system_clock().uptime() + patience_;
  while (true) {
    const std::size_t taken = bytes_taken_;
    if (const int result = call(); result != LIBSSH2_ERROR_EAGAIN) {
      return result;
    }
    flush();
    if (taken != bytes_taken_) {
      continue;
    }
    if (has_ended()) {
      throw UserError("the connection to " + settings_.name + " closed during login" + advice);
    }
    const Millis left = deadline - system_clock().uptime();
    pollfd wanted = interest();
    if (left <= Millis(0) || ::poll(&wanted, 1, static_cast<int>(left.count())) == 0) {
      throw UserError(settings_.name + " gave no answer in " + format_duration(patience_) + advice);
    }
    receive();
  }
}

std::string Session::last_error() const {
  char* message = nullptr;
  libssh2_session_last_error(session_, &message, nullptr, 0);
  return first_line(message);
}

pollfd Session::interest() const {
  const int events = (incoming_.empty() ? POLLIN : 0) | (outgoing_.empty() ? 0 : POLLOUT);
  return {.fd = has_ended_ ? -1 : socket_.descriptor(), .events = static_cast<short>(events)};
}

bool Session::receive() {
  if (has_ended_ || !incoming_.empty()) {
    return false;
  }
  const ssize_t count = incoming_.fill([&](char* place, std::size_t size) {
    return ::recv(socket_.descriptor(), place, size, MSG_DONTWAIT);
  });
  has_ended_ = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  return count > 0;
}

bool Session::flush() {
  if (outgoing_.empty()) {
    return false;
  }
  const ssize_t count =
      ::send(socket_.descriptor(), outgoing_.data(), outgoing_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) {
    outgoing_.erase(0, static_cast<std::size_t>(count));
  } else if (errno != EAGAIN && errno != EINTR) {
    outgoing_.clear();  // `receive` finds the end, after what the host has still to say.
  }
  return count > 0;
}

// The one sign that libssh2 gives of an exit status is that it frees the packet, which it has
// authenticated by then. That is byte 98, the channel's number and a string (RFC 4254, 6.10).
void Session::release(void* memory, void** self) {
  using namespace std::string_view_literals;
  const std::string_view packet(static_cast<const char*>(memory), ::malloc_usable_size(memory));
  if (packet.size() > 5 && packet.front() == 98 &&
      packet.substr(5).starts_with("\0\0\0\13exit-status"sv)) {
    static_cast<Session*>(*self)->has_exit_status_ = true;
  }
  std::free(memory);
}

// libssh2 speaks to the agent through these two as well.

ssize_t Session::give(int socket, void* place, std::size_t size, int flags, void** self) {
  Session& session = *static_cast<Session*>(*self);
  if (socket != session.socket_.descriptor()) {
    const ssize_t count = ::recv(socket, place, size, flags);
    return count > 0 ? count : -ECONNRESET;
  }
  // Told of the end, libssh2 would withhold the data that it has yet to hand over.
  if (session.incoming_.empty()) {
    return -EAGAIN;
  }
  const std::size_t count = session.incoming_.bytes().copy(static_cast<char*>(place), size);
  session.incoming_.drop(count);
  session.bytes_taken_ += count;
  return static_cast<ssize_t>(count);
}

ssize_t Session::take(int socket, const void* bytes, std::size_t size, int flags, void** self) {
  Session& session = *static_cast<Session*>(*self);
  if (socket != session.socket_.descriptor()) {
    const ssize_t count = ::send(socket, bytes, size, flags | MSG_NOSIGNAL);
    return count > 0 ? count : -ECONNRESET;
  }
  // Only a host that asks for answers and reads none can get it this far.
  if (session.outgoing_.size() > 16 * Buffer::capacity) {
    return -ENOBUFS;
  }
  session.outgoing_.append(static_cast<const char*>(bytes), size);
  return static_cast<ssize_t>(size);
}

}  // namespace jobq::ssh
