#include "workers/ssh/relay.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "base/wide_pipe.hpp"

namespace jobq::ssh {
namespace {

/// How much the host may send before we have passed it on. This bounds our memory, and at 50 ms a
/// round trip it allows 80 MB/s, twice what OpenSSH's does.
constexpr unsigned window = 4 << 20;

/// Our stdout or stderr, written without waiting. O_NONBLOCK on the descriptor itself would also
/// be set for every process that shares it.
class Output {
 public:
  explicit Output(int descriptor) : descriptor_(descriptor) {
    struct stat status{};
    ::fstat(descriptor, &status);
    is_socket_ = S_ISSOCK(status.st_mode);
    widen(descriptor);
    if (S_ISFIFO(status.st_mode)) {
      const std::string path = "/proc/self/fd/" + std::to_string(descriptor);
      if (const File own(::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)); own) {
        ::dup2(own.descriptor(), descriptor);
      }
    }
  }

  Buffer buffer;

  [[nodiscard]] pollfd interest() const {
    return {.fd = buffer.empty() ? -1 : descriptor_, .events = POLLOUT};
  }

  /// True if any bytes went.
  bool write() {
    if (buffer.empty()) {
      return false;
    }
    const std::string_view bytes = buffer.bytes();
    const ssize_t count = is_socket_ ? ::send(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT)
                                     : ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
      throw_errno("write", "the output");
    }
    buffer.drop(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return count > 0;
  }

  void close() const { ::dup2(File::open("/dev/null", O_WRONLY).descriptor(), descriptor_); }

 private:
  int descriptor_;
  bool is_socket_ = false;
};

int status_after_signal(const std::string& name) {
  const std::map<std::string, int> numbers{
      {"ABRT", SIGABRT}, {"ALRM", SIGALRM}, {"FPE", SIGFPE},   {"HUP", SIGHUP},   {"ILL", SIGILL},
      {"INT", SIGINT},   {"KILL", SIGKILL}, {"PIPE", SIGPIPE}, {"QUIT", SIGQUIT}, {"SEGV", SIGSEGV},
      {"TERM", SIGTERM}, {"USR1", SIGUSR1}, {"USR2", SIGUSR2}};
  return numbers.contains(name) ? 128 + numbers.at(name) : protocol::ssh_failed;
}

class Relay {
 public:
  Relay(Session& session, const Settings& settings, LIBSSH2_CHANNEL* channel)
      : session_(session),
        settings_(settings),
        channel_(channel),
        interval_(std::max<Millis>(settings.alive_interval, std::chrono::seconds(2))) {
    // The timing is ours. Two seconds is the least that libssh2 accepts.
    libssh2_keepalive_config(session.get(), 1, 2);
  }

  int run() {
    while (true) {
      const std::size_t taken = session_.bytes_taken();
      bool has_moved = carry_output(0, out_);
      has_moved |= carry_output(SSH_EXTENDED_DATA_STDERR, err_);
      has_moved |= carry_input();
      if (has_closed()) {
        return status();
      }
      has_moved |= session_.flush();
      has_moved |= taken != session_.bytes_taken();
      if (!has_moved && session_.has_ended() && out_.buffer.empty() && err_.buffer.empty()) {
        lost("it closed");
      }
      wait(has_moved);
    }
  }

 private:
  [[noreturn]] void lost(const std::string& why) const {
    throw UserError("lost the connection to " + settings_.name + ": " + why);
  }

  ssize_t checked(ssize_t result) const {
    if (result < 0 && result != LIBSSH2_ERROR_EAGAIN) {
      lost(session_.last_error());
    }
    return result;
  }

  bool carry_output(int stream, Output& output) {
    const auto read = [&](char* place, std::size_t size) {
      return checked(libssh2_channel_read_ex(channel_, stream, place, size));
    };
    // A read of nothing still has libssh2 take in the packets that have come.
    char nothing = 0;
    const bool has_read =
        (output.buffer.empty() ? output.buffer.fill(read) : read(&nothing, 0)) > 0;
    return output.write() || has_read;
  }

  bool carry_input() {
    bool has_moved = false;
    while (!in_.empty() && !session_.is_congested()) {
      const std::string_view bytes = in_.bytes();
      const ssize_t count = checked(libssh2_channel_write(channel_, bytes.data(), bytes.size()));
      if (count <= 0) {
        break;
      }
      in_.drop(static_cast<std::size_t>(count));
      has_moved = true;
    }
    if (input_ == Input::ended && checked(libssh2_channel_send_eof(channel_)) == 0) {
      input_ = Input::closed;
    }
    return has_moved;
  }

  bool has_closed() {
    if (!out_.buffer.empty() || !err_.buffer.empty() || libssh2_channel_eof(channel_) != 1) {
      return false;
    }
    if (checked(libssh2_channel_wait_closed(channel_)) == 0) {
      return libssh2_channel_eof(channel_) == 1;
    }
    if (!std::exchange(has_closed_output_, true)) {
      out_.close();
    }
    return false;
  }

  void wait(bool is_busy) {
    const bool wants_input = input_ == Input::open && in_.empty();
    std::array<pollfd, 4> watched{session_.interest(),
                                  {.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
                                  out_.interest(),
                                  err_.interest()};
    const Millis left = std::max(quiet_since_ + interval_ - system_clock().uptime(), Millis(0));
    ::poll(watched.data(), watched.size(), is_busy ? 0 : static_cast<int>(left.count()) + 1);
    if (watched[1].revents != 0) {
      const ssize_t count =
          in_.fill([](char* place, std::size_t size) { return ::read(STDIN_FILENO, place, size); });
      if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        input_ = Input::ended;
      }
    }
    if ((watched[0].revents != 0 && session_.receive()) || session_.has_ended()) {
      quiet_since_ = system_clock().uptime();
      unanswered_ = 0;
    } else if (system_clock().uptime() >= quiet_since_ + interval_) {
      ask_for_sign_of_life();
    }
  }

  /// Questions are counted rather than seconds, so that our own sleep is not the host's silence.
  void ask_for_sign_of_life() {
    if (unanswered_++ == settings_.alive_count) {
      lost("no answer in " + format_duration(interval_ * unanswered_));
    }
    int seconds_to_next = 0;
    checked(libssh2_keepalive_send(session_.get(), &seconds_to_next));
    quiet_since_ = system_clock().uptime();
  }

  int status() {
    char* signal = nullptr;
    libssh2_channel_get_exit_signal(channel_, &signal, nullptr, nullptr, nullptr, nullptr, nullptr);
    if (signal == nullptr) {
      if (!session_.has_exit_status()) {
        lost("it closed the channel, and gave no exit status");
      }
      return libssh2_channel_get_exit_status(channel_);
    }
    const std::string name = signal;
    libssh2_free(session_.get(), signal);
    return status_after_signal(name);
  }

  enum class Input : std::uint8_t { open, ended, closed };

  Session& session_;
  const Settings& settings_;
  LIBSSH2_CHANNEL* channel_;
  Buffer in_;
  Input input_ = Input::open;
  Output out_{STDOUT_FILENO};
  Output err_{STDERR_FILENO};
  bool has_closed_output_ = false;
  Millis interval_;
  Millis quiet_since_ = system_clock().uptime();
  std::int64_t unanswered_ = 0;
};

}  // namespace

int relay(Session& session, const Settings& settings, const std::string& line) {
  const auto require = [&](const std::function<int()>& call) {
    if (session.finish(call) != 0) {
      throw UserError(settings.name + " would not run a command: " + session.last_error());
    }
  };
  constexpr std::string_view kind = "session";
  LIBSSH2_CHANNEL* channel = nullptr;  // The session frees it.
  require([&] {
    channel = libssh2_channel_open_ex(session.get(), kind.data(), kind.size(), window,
                                      LIBSSH2_CHANNEL_PACKET_DEFAULT, nullptr, 0);
    return channel ? 0 : libssh2_session_last_errno(session.get());
  });
  require([&] { return libssh2_channel_exec(channel, line.c_str()); });
  return Relay(session, settings, channel).run();
}

}  // namespace jobq::ssh
