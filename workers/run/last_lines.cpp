#include "workers/run/last_lines.hpp"

#include <algorithm>

#include <boost/nowide/convert.hpp>

#include "base/text.hpp"

namespace jobq::workers {

std::string plain_text(std::string_view line) {
  // Going through UTF-32 replaces stray bytes, such as half a character at the cut.
  const std::wstring characters = boost::nowide::widen(line.data(), line.size());
  std::wstring plain;
  for (auto next = characters.begin(); next != characters.end();) {
    const wchar_t character = *next++;
    if (character == L'\x1b' && next != characters.end() && *next == L'[') {
      next = std::find_if(next + 1, characters.end(), [](wchar_t part) { return part >= L'@'; });
      next += next == characters.end() ? 0 : 1;
    } else if (character == L'\t') {
      plain += L' ';
    } else if (character >= L' ' && (character < L'\x7f' || character >= L'\xa0')) {
      plain += character;
    }
  }
  return boost::nowide::narrow(plain);
}

namespace {

/// PyTorch prints dozens of these after an error in its C++, and they would push out the message.
bool is_native_frame(std::string_view line) {
  if (const std::size_t end = line.find("]:"); line.starts_with("[rank") && end < line.size()) {
    line.remove_prefix(end + 2);
  }
  line = trim(line);
  return line.starts_with("frame #") || line.starts_with("Exception raised from ") ||
         line == "<omitting python frames>";
}

}  // namespace

std::vector<std::string> last_lines(std::string_view output, std::size_t most) {
  std::vector<std::string> lines;
  for (std::string_view line : split(output, '\n')) {
    // A progress bar redraws itself after each carriage return.
    line = line.substr(0, line.find_last_not_of('\r') + 1);
    std::string plain = plain_text(line.substr(line.rfind('\r') + 1));
    if (!trim(plain).empty() && !is_native_frame(plain)) {
      lines.push_back(std::move(plain));
    }
  }
  lines.erase(lines.begin(),
              lines.end() - static_cast<std::ptrdiff_t>(std::min(most, lines.size())));
  return lines;
}

}  // namespace jobq::workers
