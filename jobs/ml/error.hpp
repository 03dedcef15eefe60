#pragma once

#include <cstddef>
#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::ml {

/// The parts as a stream prints them; GCC 12, which GPU hosts still have, lacks std::format.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// A fault that the user can mend. The message is one line that names the cause and the next step.
class Error : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Error(std::string_view start, const Parts&... rest)
      : std::runtime_error(concat(start, rest...)) {}
};

/// The GPU cannot be used, and the host is to blame: its driver, its card or its LibTorch.
struct GpuFault : Error {
  using Error::Error;
};

/// "a, b and 3 more"
std::string listed(std::vector<std::string> items, std::size_t most = 8);

/// "[64, 1, 28, 28]"
std::string shape_text(const std::vector<std::int64_t>& shape);

/// Runs `read`, putting the file's name in front of any Error that it throws.
template <typename Read>
auto naming_file(const std::string& file, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(file, ": ", error.what());
  }
}

}  // namespace jobq::ml
