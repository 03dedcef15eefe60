#include "jobs/ml/formats/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "jobs/ml/formats/bytes.hpp"

namespace jobq::ml {
namespace {

void append_utf8(std::string& text, std::uint64_t code) {
  constexpr std::array<unsigned, 4> leads = {0x00, 0xC0, 0xE0, 0xF0};
  constexpr std::array<unsigned, 3> limits = {0x80, 0x800, 0x10000};
  auto more = static_cast<unsigned>(std::ranges::upper_bound(limits, code) - limits.begin());
  text += static_cast<char>(leads.at(more) | (code >> (6 * more)));
  while (more-- > 0) {
    text += static_cast<char>(0x80U | ((code >> (6 * more)) & 0x3FU));
  }
}

bool looks_like_utf8(std::string_view text) {
  int awaited = 0;
  for (const char byte : text) {
    const int ones = std::countl_one(static_cast<unsigned char>(byte));
    if ((ones == 1) != (awaited > 0) || ones > 4) {
      return false;
    }
    awaited = ones == 1 ? awaited - 1 : std::max(ones - 1, 0);
  }
  return awaited == 0;
}

std::string from_utf16(std::string_view bytes) {
  const auto unit_in = bytes.starts_with("\xFF\xFE") ? little_endian : big_endian;
  std::string text;
  for (std::size_t at = 2; at < bytes.size(); at += 2) {
    std::uint64_t code = unit_in(bytes.substr(at, 2));
    if (code >= 0xD800 && code < 0xDC00 && at + 2 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (unit_in(bytes.substr(at, 2)) & 0x3FFU);
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

std::string to_utf8(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return from_utf16(bytes);
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    bytes.erase(0, 3);
  }
  if (looks_like_utf8(bytes)) {
    return bytes;
  }
  std::string text;
  for (const char byte : bytes) {
    append_utf8(text, static_cast<unsigned char>(byte));
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00A0"}) {
      text.remove_prefix(text.starts_with(space) ? space.size() : 0);
      text.remove_suffix(text.ends_with(space) ? space.size() : 0);
    }
  }
  return text;
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return lower;
}

std::string name_key(std::string_view name) {
  std::string key;
  for (name = trimmed(name); !name.empty();) {
    const bool no_break_space = name.starts_with("\u00A0");
    const bool space = no_break_space || static_cast<unsigned char>(name.front()) <= ' ';
    if (!space || !key.ends_with(' ')) {
      key += space ? ' ' : name.front();
    }
    name.remove_prefix(no_break_space ? 2 : 1);
  }
  return lowered(key);
}

}  // namespace jobq::ml
