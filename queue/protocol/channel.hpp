#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "base/flag.hpp"

namespace jobq::protocol {

/// The pipe has closed, fallen silent or carried nonsense. It is of no further use.
class PipeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Frame {
  std::string message;
  /// A file's bytes travel beside the message, so that nothing has to encode them.
  std::string payload;
};

/// Frames over a byte stream, such as the stdin and stdout of `ssh`.
///
/// What comes before the other end's opening mark is skipped, as login shells print banners. Each
/// end sends a pulse from a thread of its own, so silence means a dead link, however slow the link
/// or busy the other end. Calls throw PipeError. The process must ignore SIGPIPE.
class Channel {
 public:
  static constexpr std::size_t largest_message = 256 << 20;
  static constexpr std::size_t largest_payload = 1 << 20;

  /// `in` and `out` may be copies of one socket. Both are made non-blocking.
  Channel(File in, File out, Millis longest_silence = std::chrono::seconds(30));
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// From any thread.
  void send(std::string_view message, std::string_view payload = {});

  /// From one thread at a time. Nullopt if `interruption` becomes readable between two frames.
  std::optional<Frame> receive_unless(int interruption);
  Frame receive() { return *receive_unless(-1); }  // NOLINT(bugprone-unchecked-optional-access)

  /// Makes every call fail, also those under way. From any thread.
  void hang_up() const { hung_up_.raise(); }

 private:
  using Stopwatch = std::chrono::steady_clock;

  void write(std::string_view bytes);
  bool await_bytes(int interruption);
  std::size_t read_some(std::span<char> into);
  std::string read(std::size_t size);
  bool skip_banner(int interruption);
  void pulse();

  File in_;
  File out_;
  Millis longest_silence_;
  Flag hung_up_;

  std::mutex sending_;
  bool has_sent_mark_ = false;

  bool has_seen_mark_ = false;
  std::string banner_;
  /// Read along with the mark.
  std::string early_;
  Stopwatch::time_point last_heard_ = Stopwatch::now();

  std::jthread pulse_;
};

/// A second descriptor for the same open file.
File duplicate(int descriptor);

}  // namespace jobq::protocol
