#include "clients/cli/api/requests.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace jobq::cli::api {
namespace {

std::optional<std::size_t> find_line_end(const std::string& text, std::size_t from) {
  const std::size_t end = text.find('\n', from);
  return end == std::string::npos ? std::nullopt : std::optional(end);
}

}  // namespace

bool Requests::wait(Millis limit, int other) {
  std::array watched{pollfd{.fd = STDIN_FILENO, .events = POLLIN},
                     pollfd{.fd = other, .events = POLLIN}};
  std::array<char, 1 << 16> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  while (!line_end_ && !is_closed_ &&
         ::poll(watched.data(), watched.size(), static_cast<int>(limit.count())) > 0 &&
         watched[0].revents != 0) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(STDIN_FILENO, buffer.data(), buffer.size()));
    is_closed_ = count <= 0;
    if (!is_closed_) {
      unread_.append(buffer.data(), count);
      line_end_ = find_line_end(unread_, unread_.size() - count);
    }
  }
  return line_end_.has_value();
}

bool Requests::wait() {
  while (!wait(std::chrono::hours(24)) && !is_closed_) {
  }
  return !have_ended();
}

std::string Requests::take() {
  std::string line = unread_.substr(0, line_end_.value());
  unread_.erase(0, line.size() + 1);
  line_end_ = find_line_end(unread_, 0);
  return line;
}

}  // namespace jobq::cli::api
