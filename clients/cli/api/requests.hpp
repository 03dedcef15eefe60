#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"

namespace jobq::cli::api {

/// The lines that a client writes to stdin.
class Requests {
 public:
  /// Waits for a whole line, for `limit` at most, or until the descriptor `other` is readable.
  /// False if there is none yet, or none is left.
  bool wait(Millis limit, int other = -1);

  /// As `wait`, with no limit.
  bool wait();

  /// After a `wait` that returned true.
  std::string take();

  [[nodiscard]] bool have_ended() const { return is_closed_ && !line_end_; }

 private:
  std::string unread_;
  std::optional<std::size_t> line_end_;
  bool is_closed_ = false;
};

/// A client may rest for days, and `jq restore` cannot replace a queue that is open.
inline constexpr std::chrono::seconds longest_open_rest{5};

}  // namespace jobq::cli::api
