#include "base/text.hpp"

#include <algorithm>

#include <boost/nowide/utf/utf.hpp>

namespace jobq {
namespace {

namespace utf = boost::nowide::utf;

/// Takes one character off the front; an invalid code point stands for bytes that are none.
utf::code_point take_character(std::string_view& text) {
  const auto* position = text.begin();
  const utf::code_point character = utf::utf_traits<char>::decode(position, text.end());
  text.remove_prefix(utf::is_valid_codepoint(character) ? position - text.begin() : 1);
  return character;
}

bool is_printable(utf::code_point character) {
  const bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
  return utf::is_valid_codepoint(character) && !is_control;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') {
      letter = static_cast<char>(letter - 'A' + 'a');
    }
  }
  return lower;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    joined.append(&part == parts.data() ? "" : separator).append(part);
  }
  return joined;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.emplace_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

std::vector<std::string> nonempty_parts(std::string_view text, char separator) {
  std::vector<std::string> parts = split(text, separator);
  std::erase(parts, "");
  return parts;
}

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

bool is_utf8(std::string_view text) {
  for (const auto* position = text.begin(); position != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(position, text.end()))) {
      return false;
    }
  }
  return true;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string quoted = "'";
  while (!text.empty() && quoted.size() < longest) {
    const std::string_view before = text;
    const bool printable = is_printable(take_character(text));
    for (const unsigned char byte : before.substr(0, before.size() - text.size())) {
      quoted += printable ? std::string(1, static_cast<char>(byte))
                          : std::string{'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
  }
  return quoted + (text.empty() ? "'" : "...'");
}

}  // namespace jobq
