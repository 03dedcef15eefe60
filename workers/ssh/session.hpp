#pragma once

#include <poll.h>

#include <functional>
#include <string>

#include <libssh2.h>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "workers/ssh/buffer.hpp"
#include "workers/ssh/settings.hpp"

namespace jobq::ssh {

/// A non-blocking libssh2 session, and the socket under it.
///
/// libssh2 reads and writes buffers of ours, so its sends never come up short. On a bare socket, a
/// half-sent packet would hold up every other call, reads included, until the same call was
/// repeated. It is for the caller to send no more data while `is_congested`.
class Session {
 public:
  /// `settings` must outlive it.
  Session(File socket, const Settings& settings);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] LIBSSH2_SESSION* get() const { return session_; }

  /// Agrees on keys. `host_key_algorithms` are in order of preference. Throws NeedsOpenssh
  /// if there is no agreement.
  void shake_hands(const std::string& host_key_algorithms);

  /// Repeats `call` until it returns something other than LIBSSH2_ERROR_EAGAIN. Throws UserError
  /// if the connection ends first, or the host takes too long.
  int finish(const std::function<int()>& call);

  /// libssh2's last error, safe to print.
  [[nodiscard]] std::string last_error() const;

  /// What to wait for. Call `receive` when it comes.
  [[nodiscard]] pollfd interest() const;
  /// Neither waits. Each is true if any bytes moved.
  bool receive();
  bool flush();

  [[nodiscard]] bool is_congested() const { return outgoing_.size() >= Buffer::capacity; }
  /// The socket has closed, and libssh2 has been given all that came before.
  [[nodiscard]] bool has_ended() const { return has_ended_ && incoming_.empty(); }
  /// Grows whenever libssh2 takes in bytes, and so may have news for any call.
  [[nodiscard]] std::size_t bytes_taken() const { return bytes_taken_; }
  /// Whether the host has sent an exit status. If it has not, libssh2 1.11.1 reports 0.
  [[nodiscard]] bool has_exit_status() const { return has_exit_status_; }

 private:
  static ssize_t give(int socket, void* place, std::size_t size, int flags, void** self);
  static ssize_t take(int socket, const void* bytes, std::size_t size, int flags, void** self);
  static void release(void* memory, void** self);

  File socket_;
  const Settings& settings_;
  Millis patience_;
  Buffer incoming_;
  std::string outgoing_;
  std::size_t bytes_taken_ = 0;
  bool has_ended_ = false;
  bool has_exit_status_ = false;
  LIBSSH2_SESSION* session_ = nullptr;
};

}  // namespace jobq::ssh
