#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace jobq::workers {

/// Valid UTF-8, without colours or control characters.
std::string plain_text(std::string_view line);

/// The last non-blank lines of a program's output, roughly as a terminal would have left them. They
/// are valid UTF-8 without colours or control characters, so any client may print them. The frames
/// of PyTorch's C++ stack traces are left out.
std::vector<std::string> last_lines(std::string_view output, std::size_t most);

}  // namespace jobq::workers
