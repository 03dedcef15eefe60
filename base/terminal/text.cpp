#include "base/terminal/text.hpp"

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <format>

#include <boost/nowide/utf/utf.hpp>

#include "base/text.hpp"

namespace jobq {
namespace {

struct Character {
  std::uint32_t code = 0;
  std::size_t bytes = 1;
  bool valid = true;
};

/// A byte that starts no well-formed UTF-8 sequence is a character of its own.
Character first_character(std::string_view text) {
  namespace utf = boost::nowide::utf;
  const auto* end = text.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(end, text.end());
  if (!utf::is_valid_codepoint(code)) {
    return {.code = static_cast<unsigned char>(text.front()), .valid = false};
  }
  return {.code = code, .bytes = static_cast<std::size_t>(end - text.begin())};
}

/// Empty for a character that is safe to show.
std::string escape(const Character& character) {
  const std::uint32_t code = character.code;
  if (code == '\n') {
    return "\\n";
  }
  if (code == '\r') {
    return "\\r";
  }
  if (code == '\t') {
    return "\\t";
  }
  if (!character.valid || code < 0x20) {
    return std::format("\\x{:02x}", code);
  }
  const bool is_control = code >= 0x7f && code < 0xa0;
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control || reorders ? std::format("\\u{:04x}", code) : std::string();
}

// Our text is UTF-8 whatever the user's locale, and loading one would slow every start.
locale_t utf8_locale() {
  for (const char* name : {"C.UTF-8", "en_US.UTF-8", ""}) {
    if (locale_t locale = ::newlocale(LC_CTYPE_MASK, name, nullptr)) {
      return locale;
    }
  }
  return nullptr;
}

std::size_t width_of(const Character& character) {
  if (character.bytes == 1) {
    return 1;
  }
  static locale_t locale = utf8_locale();
  locale_t previous = ::uselocale(locale);
  const int width = ::wcwidth(static_cast<wchar_t>(character.code));
  ::uselocale(previous);
  return width < 0 ? 1 : static_cast<std::size_t>(width);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character character = first_character(text);
    const std::string escaped = escape(character);
    shown += escaped.empty() ? text.substr(0, character.bytes) : std::string_view(escaped);
    text.remove_prefix(character.bytes);
  }
  return shown;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  std::ranges::transform(lines, lines.begin(), printable);
  return join(lines, "\n");
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += width_of(character);
    text.remove_prefix(character.bytes);
  }
  return width;
}

std::string shortened(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) {
    return std::string(text);
  }
  if (width == 0) {
    return {};
  }
  std::size_t end = 0;
  for (std::size_t used = 0;;) {
    const Character character = first_character(text.substr(end));
    used += width_of(character);
    if (used >= width) {
      return std::string(text.substr(0, end)) + "…";
    }
    end += character.bytes;
  }
}

std::string_view without_last_character(std::string_view text) {
  while (!text.empty() && (static_cast<unsigned char>(text.back()) & 0xc0U) == 0x80) {
    text.remove_suffix(1);
  }
  return text.substr(0, text.size() - 1);
}

std::vector<std::string> wrapped(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  std::size_t used = 0;
  for (const std::string& word : split(text, ' ')) {
    const std::size_t word_width = display_width(word);
    if (lines.empty() || used + 1 + word_width > width) {
      lines.push_back(word);
      used = word_width;
    } else {
      lines.back() += ' ' + word;
      used += 1 + word_width;
    }
  }
  return lines;
}

}  // namespace jobq
