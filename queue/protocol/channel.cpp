#include "queue/protocol/channel.hpp"

#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/quiet_thread.hpp"
#include "base/units.hpp"
#include "base/wide_pipe.hpp"

namespace jobq::protocol {
namespace {

constexpr std::string_view opening_mark = "\x01jobq pipe\x01\n";
constexpr std::size_t longest_banner = 1 << 20;
constexpr int pulses_in_a_silence = 6;

/// Little-endian. Both are zero in a pulse.
struct Header {
  std::uint32_t message = 0;
  std::uint32_t payload = 0;
};

/// Until one of `watched` is ready, or for `limit`.
template <std::size_t Size>
void await_any(std::array<pollfd, Size>& watched, Millis limit) {
  TEMP_FAILURE_RETRY(
      ::poll(watched.data(), Size, static_cast<int>(std::max(limit, Millis(0)).count())));
}

}  // namespace

File duplicate(int descriptor) {
  File copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) {
    throw_errno("copy", "a descriptor");
  }
  return copy;
}

Channel::Channel(File in, File out, Millis longest_silence)
    : in_(std::move(in)), out_(std::move(out)), longest_silence_(longest_silence) {
  for (const int descriptor : {in_.descriptor(), out_.descriptor()}) {
    ::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK);
    widen(descriptor);
  }
  pulse_ = quiet_thread([this] { pulse(); });
}

Channel::~Channel() {
  hang_up();
}

void Channel::pulse() {
  try {
    while (!hung_up_.await(longest_silence_ / pulses_in_a_silence)) {
      send({});
    }
  } catch (const PipeError&) {  // NOLINT(bugprone-empty-catch): the owner's next call will say so.
  }
}

void Channel::send(std::string_view message, std::string_view payload) {
  if (message.size() > largest_message || payload.size() > largest_payload) {
    throw PipeError("a message is too large for the pipe");
  }
  const Header header{.message = htole32(static_cast<std::uint32_t>(message.size())),
                      .payload = htole32(static_cast<std::uint32_t>(payload.size()))};
  std::string head(sizeof(header), '\0');
  std::memcpy(head.data(), &header, sizeof(header));
  head += message;

  const std::scoped_lock lock(sending_);
  if (!std::exchange(has_sent_mark_, true)) {
    head.insert(0, opening_mark);
  }
  write(head);
  write(payload);
}

void Channel::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(out_.descriptor(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
      continue;
    }
    if (errno != EAGAIN && errno != EINTR) {
      throw PipeError("the connection was closed");
    }
    // Room comes in large steps, so on a slow link a writer hears of progress later than a reader.
    std::array watched{pollfd{.fd = out_.descriptor(), .events = POLLOUT},
                       pollfd{.fd = hung_up_.descriptor(), .events = POLLIN}};
    await_any(watched, 4 * longest_silence_);
    if (watched[0].revents == 0 || watched[1].revents != 0) {
      hang_up();  // Half a frame has gone out.
      throw PipeError("the connection is blocked");
    }
  }
}

bool Channel::await_bytes(int interruption) {
  std::array watched{pollfd{.fd = in_.descriptor(), .events = POLLIN},
                     pollfd{.fd = hung_up_.descriptor(), .events = POLLIN},
                     pollfd{.fd = interruption, .events = POLLIN}};
  await_any(watched, std::chrono::ceil<Millis>(last_heard_ + longest_silence_ - Stopwatch::now()));
  if (watched[1].revents != 0) {
    throw PipeError("the connection was given up");
  }
  if (watched[0].revents == 0 && watched[2].revents == 0) {
    throw PipeError("the connection was silent for " + format_duration(longest_silence_));
  }
  return watched[2].revents == 0;
}

std::size_t Channel::read_some(std::span<char> into) {
  if (!early_.empty()) {
    const std::size_t count = early_.copy(into.data(), into.size());
    early_.erase(0, count);
    return count;
  }
  ssize_t count = 0;
  while ((count = ::read(in_.descriptor(), into.data(), into.size())) < 0 &&
         (errno == EAGAIN || errno == EINTR)) {
    await_bytes(-1);
  }
  if (count <= 0) {
    throw PipeError("the connection was closed");
  }
  last_heard_ = Stopwatch::now();
  return static_cast<std::size_t>(count);
}

std::string Channel::read(std::size_t size) {
  std::string bytes;
  for (std::size_t filled = 0; filled < size;) {
    // Memory follows the bytes that have come, and not what the header claims.
    bytes.resize(std::min(size, filled + largest_payload));
    filled += read_some(std::span(bytes).subspan(filled));
  }
  return bytes;
}

bool Channel::skip_banner(int interruption) {
  std::size_t mark = 0;
  while ((mark = banner_.find(opening_mark)) == std::string::npos) {
    if (banner_.size() > longest_banner) {
      throw PipeError("the other end prints without end; look at its login scripts");
    }
    if (!await_bytes(interruption)) {
      return false;
    }
    std::array<char, 4096> bytes{};
    banner_.append(bytes.data(), read_some(bytes));
  }
  early_ = std::exchange(banner_, {}).substr(mark + opening_mark.size());
  return true;
}

std::optional<Frame> Channel::receive_unless(int interruption) {
  has_seen_mark_ = has_seen_mark_ || skip_banner(interruption);
  while (has_seen_mark_ && (!early_.empty() || await_bytes(interruption))) {
    Header header;
    std::memcpy(&header, read(sizeof(header)).data(), sizeof(header));
    const std::size_t message_size = le32toh(header.message);
    const std::size_t payload_size = le32toh(header.payload);
    if (message_size > largest_message || payload_size > largest_payload) {
      throw PipeError("the connection carried something that is no message");
    }
    if (message_size + payload_size > 0) {
      return Frame{.message = read(message_size), .payload = read(payload_size)};
    }
  }
  return std::nullopt;
}

}  // namespace jobq::protocol
