#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string_view>
#include <vector>

namespace jobq::ssh {

/// Bytes on their way: filled at once when empty, and taken in pieces.
class Buffer {
 public:
  static constexpr std::size_t capacity = 256 * 1024;

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::string_view bytes() const { return rest_; }
  void drop(std::size_t count) { rest_.remove_prefix(count); }

  /// Calls `read(place, size)`, which returns as read(2) does, and passes its result on.
  ssize_t fill(const auto& read) {
    const ssize_t count = read(space_.data(), space_.size());
    rest_ = {space_.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
    return count;
  }

 private:
  std::vector<char> space_ = std::vector<char>(capacity);
  std::string_view rest_;
};

}  // namespace jobq::ssh
